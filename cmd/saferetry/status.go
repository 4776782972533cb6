package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry/keystore"
)

// expiringShown bounds the keys that status names; it counts them all.
const expiringShown = 10

type statusView struct {
	Counts            map[string]map[keystore.State]int64 `json:"counts"`
	OldestOpen        *summaryView                        `json:"oldest_open"`
	ExpiringCount     int                                 `json:"expiring_count"`
	Expiring          []summaryView                       `json:"expiring"`
	UndeliveredCount  int                                 `json:"undelivered_count"`
	OldestUndelivered *summaryView                        `json:"oldest_undelivered"`
	Attention         []string                            `json:"attention"`
}

func (a *app) status() *cobra.Command {
	tooOld, near := ageFlag{time.Hour}, ageFlag{4 * time.Hour}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Count operations, and say whether any needs attention",
		Long: `Count operations by provider and state, and name the oldest open one and the keys
near expiry. It needs no secret.

The exit code is 3 if an operation is unknown, has been open for too long, is
pending under a key that is near expiry, or has an outcome that is late in reaching
the application's Recover handler.`,
		Args: noArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			s, err := a.open(ctx, readableOnly)
			if err != nil {
				return err
			}
			defer s.Close()
			now := time.Now()
			v, err := survey(ctx, s, now.Add(-tooOld.Duration), now.Add(near.Duration))
			if err != nil {
				return err
			}
			v.judge(now, tooOld.Duration, near.Duration)
			if a.json {
				a.out.json(v)
			} else {
				v.print(a.out, now)
			}
			if len(v.Attention) > 0 {
				return &exitError{code: exitAttention}
			}
			return nil
		}),
	}
	cmd.Flags().Var(&tooOld, "max-age", "an operation open, or an outcome undelivered, for longer needs attention")
	cmd.Flags().Var(&near, "expiring-within", "a pending key that expires this soon needs attention")
	return cmd
}

func openStates() []keystore.State {
	return slices.DeleteFunc(keystore.States(), keystore.State.Settled)
}

func survey(ctx context.Context, s store, cutoff, horizon time.Time) (*statusView, error) {
	v := &statusView{Counts: map[string]map[keystore.State]int64{}, Expiring: []summaryView{}, Attention: []string{}}
	tallies, err := s.Count(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range tallies {
		if v.Counts[t.Provider] == nil {
			v.Counts[t.Provider] = map[keystore.State]int64{}
			for _, state := range keystore.States() {
				v.Counts[t.Provider][state] = 0
			}
		}
		v.Counts[t.Provider][t.State] = t.Count
	}
	late, oldest, err := s.Undelivered(ctx, cutoff)
	if err != nil {
		return nil, err
	} else if late > 0 {
		v.UndeliveredCount, v.OldestUndelivered = late, new(viewOfSummary(oldest))
	}
	for op, err := range keystore.List(ctx, s, keystore.Filter{States: openStates()}) {
		if err != nil {
			return nil, err
		}
		if v.OldestOpen == nil {
			v.OldestOpen = new(viewOfSummary(op))
		}
		if op.State == keystore.Pending && op.KeyExpires.Before(horizon) {
			v.ExpiringCount++
			v.Expiring = append(v.Expiring, viewOfSummary(op))
			slices.SortStableFunc(v.Expiring, func(a, b summaryView) int { return a.KeyExpires.Compare(b.KeyExpires) })
			v.Expiring = v.Expiring[:min(len(v.Expiring), expiringShown)]
		}
	}
	return v, nil
}

func (v *statusView) judge(now time.Time, tooOld, near time.Duration) {
	var unknown int64
	for _, counts := range v.Counts {
		unknown += counts[keystore.Unknown]
	}
	if unknown > 0 {
		v.Attention = append(v.Attention, fmt.Sprintf("%d unknown, for a person to settle: saferetry list --state unknown", unknown))
	}
	if v.ExpiringCount > 0 {
		v.Attention = append(v.Attention, fmt.Sprintf("%d pending with less than %s left to resend: saferetry list --state pending", v.ExpiringCount, span(near)))
	}
	if o := v.OldestUndelivered; o != nil {
		v.Attention = append(v.Attention, fmt.Sprintf("%d with an outcome that the application's Recover has yet to accept; the oldest: %s", v.UndeliveredCount, commandFor("show", o.ID, "")))
	}
	if o := v.OldestOpen; o != nil && now.Sub(o.Created) > tooOld {
		v.Attention = append(v.Attention, fmt.Sprintf("the oldest has been open for %s: %s", span(now.Sub(o.Created)), commandFor("show", o.ID, "")))
	}
}

func (v *statusView) print(p *printer, now time.Time) {
	rows := [][]string{{"PROVIDER"}}
	for _, state := range keystore.States() {
		rows[0] = append(rows[0], strings.ToUpper(string(state)))
	}
	for _, name := range slices.Sorted(maps.Keys(v.Counts)) {
		row := []string{cmp.Or(name, "-")}
		for _, state := range keystore.States() {
			row = append(row, fmt.Sprint(v.Counts[name][state]))
		}
		rows = append(rows, row)
	}
	p.table(rows)
	p.line("")
	if o := v.OldestOpen; o != nil {
		p.line("Oldest open: %s, %s, created %s", o.ID, o.State, dated(o.Created, now))
	}
	for _, op := range v.Expiring {
		p.line("Key expiry:  %s, %s", op.ID, dated(op.KeyExpires, now))
	}
	for _, text := range v.Attention {
		p.line("ATTENTION:   %s", text)
	}
	if len(v.Attention) == 0 {
		p.line("Nothing needs attention.")
	}
}
