package main

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry/keystore"
)

// rowsPerTable bounds memory: a longer list is printed as several tables.
const rowsPerTable = 1000

type listOptions struct {
	states        []string
	provider      string
	since, before momentFlag
	limit         uint
}

func (a *app) list() *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:   "list [TEXT]",
		Short: "List operations, oldest first",
		Long: `List operations, oldest first. With TEXT, list those whose ID or key holds it, in
any letter case. It needs no secret. --json prints one object per line.`,
		Example: "  saferetry list order-42\n  saferetry list --state unknown\n  saferetry list --state open --provider xfin --since 12h",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, args []string) error {
			f, err := o.filter()
			if err != nil {
				return &exitError{exitUsage, err}
			}
			s, err := a.open(ctx, readableOnly)
			if err != nil {
				return err
			}
			defer s.Close()
			if f.Provider, err = providerNamed(ctx, s, o.provider); err != nil {
				return err
			}
			return a.printList(ctx, s, f, strings.ToLower(strings.TrimSpace(strings.Join(args, ""))), o.limit)
		}),
	}
	cmd.Flags().StringSliceVar(&o.states, "state", nil, "only these `states`: prepared, pending, succeeded, failed, unknown, open")
	cmd.Flags().StringVar(&o.provider, "provider", "", "only this provider's")
	cmd.Flags().Var(&o.since, "since", "only those created since, as in 12h or 2027-01-31")
	cmd.Flags().Var(&o.before, "before", "only those created before")
	cmd.Flags().UintVar(&o.limit, "limit", 0, "stop after this many")
	return cmd
}

func (o *listOptions) filter() (keystore.Filter, error) {
	f := keystore.Filter{Since: o.since.Time, Before: o.before.Time}
	if !f.Before.IsZero() && !f.Since.Before(f.Before) {
		return f, errors.New("--since must be earlier than --before")
	}
	for _, name := range o.states {
		if strings.EqualFold(strings.TrimSpace(name), "open") {
			f.States = append(f.States, openStates()...)
			continue
		}
		state, err := keystore.ParseState(name)
		if err != nil {
			return f, err
		}
		f.States = append(f.States, state)
	}
	return f, nil
}

func (a *app) printList(ctx context.Context, s store, f keystore.Filter, text string, limit uint) error {
	rows := [][]string{{"CREATED", "AGE", "PROVIDER", "STATE", "ID"}}
	flush := func() {
		if len(rows) > 1 {
			a.out.table(rows)
			rows = rows[:1]
		}
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		f.Contains = text // the store folds only ASCII letters
	}
	var listed uint
	for op, err := range keystore.List(ctx, s, f) {
		if err != nil || a.out.err != nil {
			return err
		}
		if !strings.Contains(strings.ToLower(op.ID), text) && !strings.Contains(strings.ToLower(op.Key), text) {
			continue
		}
		if listed++; limit > 0 && listed > limit {
			flush()
			a.notes.line("There are more: the list stops at --limit %d.", limit)
			return nil
		}
		if a.json {
			a.out.json(viewOfSummary(op))
		} else if rows = append(rows, []string{stamp(op.Created), span(time.Since(op.Created)), op.Provider, string(op.State), op.ID}); len(rows) > rowsPerTable {
			flush()
		}
	}
	if flush(); listed == 0 {
		a.notes.line("No operation matches.")
	}
	return nil
}
