// Package repotest checks the repository as a whole: that the manual's code compiles
// and its links lead somewhere, and that the root package stays light.
package repotest
