// Package interop tests saferetry with clients and servers that others wrote. It is
// a module of its own, so that their dependencies stay out of saferetry's go.mod.
// All traffic goes to loopback servers that the tests start.
package interop
