//go:build !race

package simulation

const defaultHistories = 4000
