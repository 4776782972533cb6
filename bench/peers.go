package main

import (
	"context"
	"maps"
	"slices"
	"time"
)

func ours(store string, callers int) trial {
	return trial{Task: "saferetry", Store: store, Callers: callers}
}

func (b *bench) peers(ctx context.Context) error {
	peer := func(task, store string, callers int) trial { return trial{Task: task, Store: store, Callers: callers} }
	var rivers []trial
	for _, settings := range slices.Sorted(maps.Keys(riverSettings)) {
		rivers = append(rivers, trial{Task: "river", Store: onPostgres, Callers: 64, Variant: settings})
	}
	trials, all, err := b.compare(ctx, b.plan(5, 1500*time.Millisecond), "Against peers", "A 400-byte POST|saferetry|Peer", []match{
		versus("PostgreSQL, 64 callers, against DBOS", 10, ours(onPostgres, 64), peer("dbos", onPostgres, 64)),
		versus("PostgreSQL, 64 callers, against hand-written pgx", 2, ours(onPostgres, 64), byHand(onPostgres, 64, 0)),
		versus("PostgreSQL, 64 callers, against River", 4, ours(onPostgres, 64), rivers...),
		versus("PostgreSQL, 1 caller, against DBOS", 3, ours(onPostgres, 1), peer("dbos", onPostgres, 1)),
		versus("PostgreSQL, 1 caller, against hand-written pgx", 0, ours(onPostgres, 1), byHand(onPostgres, 1, 0)),
		versus("SQLite, 64 callers, against hand-written SQLite", 6, ours(onSQLite, 64), byHand(onSQLite, 64, 0)),
		versus("SQLite, 1 caller, against hand-written SQLite", 0, ours(onSQLite, 1), byHand(onSQLite, 1, 0)),
		versus("Memory, 64 callers, against go-retryablehttp", 0.95, ours(inMemory, 64), peer("retryablehttp", "", 64)),
		versus("Memory, 64 callers, against failsafe-go", 0, ours(inMemory, 64), peer("failsafe", "", 64)),
		versus("Memory, 1 caller, against go-retryablehttp", 0, ours(inMemory, 1), peer("retryablehttp", "", 1)),
	})
	var rows [][]string
	for _, t := range trials {
		if all[t] == nil {
			continue
		}
		row := []string{t.String(), all.of(t, rate).String()}
		for _, name := range []string{cpuPerOp, bytesPerOp, allocsPerOp, collections} {
			row = append(row, number(all.of(t, name).median()))
		}
		rows = append(rows, row)
		delete(all, t)
	}
	b.table("Cost of an operation", "Medians from the same rounds, for the caller's process alone. River's last part is its workers and fetch cooldown.",
		"Contender/store/callers|Per second|CPU, µs|Bytes allocated|Allocations|Collections in a round", rows)
	return err
}
