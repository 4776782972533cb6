package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// byHand is the same work with no library: hand-written SQL, or for the memory store bare net/http.
func byHand(store string, callers, body int) trial {
	t := trial{Task: "bare", Callers: callers, Body: body}
	if task, ok := map[string]string{onSQLite: "sql", onPostgres: "pgx"}[store]; ok {
		t.Task, t.Store = task, store
	}
	return t
}

// rest times everything else, each figure as a ratio to a baseline from the same rounds.
func (b *bench) rest(ctx context.Context) error {
	var typed, stored, bodies, crowds, bases, upkeep []match
	for _, name := range slices.Sorted(maps.Keys(typedCalls)) {
		baseline := trial{Task: "saferetry", Store: inMemory, Callers: 64, Body: 100}
		if typedCalls[name].read {
			baseline = trial{Task: "read", Store: inMemory, Callers: 64}
		}
		typed = append(typed, versus(name, 0, trial{Task: "typed", Store: inMemory, Callers: 64, Variant: name}, baseline))
	}
	stored = append(stored, versus("A read, against bare net/http", 0, trial{Task: "read", Store: inMemory, Callers: 64}, trial{Task: "bare-read", Callers: 64}))
	for _, store := range stores {
		stored = append(stored, versus("A stored replay on "+storeNames[store]+", against a new operation", 0,
			trial{Task: "replay", Store: store, Callers: 64}, ours(store, 64)))
		stored = append(stored, versus("Prepare and then the call on "+storeNames[store]+", against the call alone", 0,
			trial{Task: "prepared", Store: store, Callers: 64}, ours(store, 64)))
	}
	for _, store := range durableStores {
		stored = append(stored, versus("An order's transaction with Prepare on "+storeNames[store]+", against one without, 1 caller", 0,
			trial{Task: "order", Store: store, Callers: 1, Variant: withPrepare}, trial{Task: "order", Store: store, Callers: 1}))
	}
	for _, size := range []int{256, 16 << 10, 1 << 20} {
		for _, store := range stores {
			bodies = append(bodies, versus("A body of "+humanize.IBytes(uint64(size))+", "+storeNames[store], 0,
				trial{Task: "saferetry", Store: store, Callers: 16, Body: size}, byHand(store, 16, size)))
		}
	}
	for _, n := range []int{1, 16, 64, 256, 1024} {
		for _, store := range stores {
			crowds = append(crowds, versus(callers(n)+", "+storeNames[store], 0, ours(store, n), byHand(store, n, 0)))
		}
	}
	for _, n := range []int{1, 64, 1024} {
		bases = append(bases, versus("The default Base, "+callers(n), 0,
			trial{Task: "saferetry", Store: inMemory, Callers: n, Variant: defaultBase}, ours(inMemory, n)))
	}
	records := b.records / 200
	for _, task := range [][2]string{{"abandon+drain", "Recover drains"}, {"fill+list", "List reads"}, {"fill+purge", "Purge erases"}} {
		for _, store := range stores {
			upkeep = append(upkeep, versus(task[1]+" "+number(float64(records))+" records, "+storeNames[store], 0,
				trial{Task: task[0], Store: store, Records: records}, ours(store, 64)))
		}
	}
	for _, part := range []struct {
		title, header string
		matches       []match
	}{
		{"Typed calls", "Memory store, 64 callers|Typed|Plain transport", typed},
		{"Reads, replays and Prepare", "64 callers, unless stated|Measured|Baseline", stored},
		{"Body sizes", "16 callers|saferetry|By hand", bodies},
		{"Callers", "A 400-byte POST|saferetry|By hand", crowds},
		{"The default Base", "Memory store|Default Base|Tuned Base", bases},
		{"Recovery, listing and purging", "One pass|Records|New operations, 64 callers", upkeep},
	} {
		if _, _, err := b.compare(ctx, b.plan(3, 500*time.Millisecond), part.title, part.header, part.matches); err != nil {
			return err
		}
	}
	return b.commands(ctx)
}
