package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// gauge is a row that holds one figure of one trial against a limit.
type gauge struct {
	name, figure, unit string
	limit              float64 // zero if there is none
}

// gauges runs the trials once each, unless no row is chosen, and returns rows for
// the figures of the last.
func (b *bench) gauges(ctx context.Context, gauges []gauge, trials ...trial) (rows [][]string, err error) {
	if !b.wants(gauges) {
		return nil, nil
	}
	var f figures
	for _, t := range trials {
		if f, err = b.round(ctx, t, 0); err != nil {
			return nil, err
		}
	}
	return b.readings(gauges, f), nil
}

func (b *bench) wants(gauges []gauge) bool {
	return slices.ContainsFunc(gauges, func(g gauge) bool { return b.rows.MatchString(g.name) })
}

func (b *bench) readings(gauges []gauge, f figures) (rows [][]string) {
	for _, g := range gauges {
		s := sample{f[g.figure]}
		row := []string{g.name, s.String() + " " + g.unit, ""}
		if worst, ok := f[g.figure+slowest]; ok {
			row[1] += " (slowest " + number(worst) + ")"
		}
		if g.figure == bodyCopies {
			row[2] = atMost(s, g.limit)
		} else if g.limit > 0 {
			row[2] = under(s, g.limit, g.unit)
		}
		if b.rows.MatchString(g.name) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (b *bench) scale(ctx context.Context) error {
	for _, store := range durableStores {
		var rows [][]string
		for _, part := range []func(context.Context, string) ([][]string, error){b.largeStore, b.backlog, b.inFlight} {
			more, err := part(ctx, store)
			if err != nil {
				return err
			}
			rows = append(rows, more...)
		}
		b.table("Limits on "+storeNames[store],
			"A query's time is the median of 21, and a command's of 3; a page is 256 records. Memory is that of the caller's process, with no idle heap added; growth is from the first tenth of the operations to the last.",
			"Figure|Measured|Target", rows)
	}
	return nil
}

// largeStore fills a store through the transport, and measures it as that leaves it:
// nothing is vacuumed, analysed or compacted by hand.
func (b *bench) largeStore(ctx context.Context, store string) (rows [][]string, err error) {
	large, err := b.newPlace(ctx, store, "large")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.remove(ctx, large)) }()

	count := number(float64(b.records))
	over, with := storeNames[store]+", over "+count+" operations: ", storeNames[store]+", "+count+" records: "
	memory := []gauge{
		{over + "growth of the live heap", heapGrowth, "MB", 1},
		{over + "growth of peak resident memory", memoryGrowth, "MB", 10},
		{over + "peak resident memory", peakMemory, "MB", 0},
	}
	queries := []gauge{{with + idlePoll, idlePoll, "ms", 10}}
	for _, name := range slices.Sorted(maps.Keys(pages(time.Time{}))) {
		queries = append(queries, gauge{with + name, name, "ms", 10})
	}
	commands := commandGauges(with)
	if !b.wantsCommand(ctx, commands) {
		commands = nil
	}
	var rates []match
	for _, ids := range [][2]string{{"", "counting"}, {randomIDs, "random"}} {
		empty := trial{Task: "saferetry", Store: store, Callers: 64, Variant: ids[0]}
		full := empty
		full.Place = large
		if name := with + "new operations with " + ids[1] + " IDs"; b.rows.MatchString(name) {
			rates = append(rates, versus(name, 0.8, full, empty))
		}
	}
	if !b.wants(memory) && !b.wants(queries) && commands == nil && rates == nil {
		return nil, nil
	}
	filled, err := b.round(ctx, trial{Task: "fill", Store: store, Variant: randomIDs, Records: b.records, Place: large}, 0)
	if err != nil {
		return nil, err
	}
	if rows, err = b.gauges(ctx, queries, trial{Task: "look", Store: store, Records: b.records, Place: large}); err != nil {
		return nil, err
	}
	timed, err := b.gauges(ctx, commands, trial{Task: "command", Store: store, Place: large})
	if err != nil {
		return nil, err
	}
	_, _, err = b.compare(ctx, b.plan(5, 1500*time.Millisecond), "A large store on "+storeNames[store], "64 callers|Large store|Empty store", rates)
	return slices.Concat(rows, timed, b.readings(memory, filled)), err
}

func (b *bench) backlog(ctx context.Context, store string) (rows [][]string, err error) {
	at, err := b.newPlace(ctx, store, "")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.remove(ctx, at)) }()
	records := b.records / 10
	name := fmt.Sprintf("%s, Recover drains %s abandoned operations: ", storeNames[store], number(float64(records)))
	return b.gauges(ctx, []gauge{{name + "peak resident memory", peakMemory, "MB", 100}, {name + "rate", rate, "per second", 0}},
		trial{Task: "abandon", Store: store, Records: records, Place: at},
		trial{Task: "drain", Store: store, Records: records, Place: at})
}

func (b *bench) inFlight(ctx context.Context, store string) ([][]string, error) {
	name := storeNames[store] + ", a call in flight: copies of its 1 MiB body on the heap, besides the caller's"
	return b.gauges(ctx, []gauge{{name, bodyCopies, "copies", 2}}, trial{Task: "copies", Store: store, Callers: 16, Body: 1 << 20})
}
