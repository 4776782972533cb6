// Package simulation tests saferetry's promises on seeded random histories. It has
// only tests.
//
// A history runs the real transport, through its public API, against a sandbox
// provider and a memory store, in the virtual time of testing/synctest. Its seed
// chooses the provider, the settings, the callers, and the faults of processes,
// store, network and provider. Then the faults stop, and recovery must finish.
//
//	go test ./internal/simulation                                      # a few thousand
//	go test ./internal/simulation -v -timeout 0 -histories 1000000     # on all cores
//	go test ./internal/simulation -v -histories 1 -first 42            # print one
//
// # Replay
//
// Each actor has its own random stream and takes a random time for each step, and
// the transport's jitter is seeded, so a seed nearly always gives the same history.
// The order of goroutines that wake at the very same instant is the runtime's
// choice, and can change one: add -count 20 if a failure does not repeat. Keys are
// really random, and are printed as k1, k2 and so on.
//
// # Assumptions
//
// All processes read one clock. An abandoned attempt arrives within one attempt
// timeout, and where anyone resolves operations, it ends within two minutes. A
// gateway does not answer 4xx to a request that it passed on. Operator and reconciler
// tell the truth. Sockets and the SQL stores are left to their own tests.
package simulation
