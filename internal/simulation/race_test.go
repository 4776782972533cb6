//go:build race

package simulation

const defaultHistories = 1000
