package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry/keystore"
)

type purgeView struct {
	DryRun     bool      `json:"dry_run"`
	Before     time.Time `json:"before"`
	Tombstoned int       `json:"tombstoned"`
	Deleted    int       `json:"deleted"`
	Unreadable int       `json:"unreadable"`
}

func (a *app) purge() *cobra.Command {
	var o keystore.PurgeOptions
	var yes bool
	before := momentFlag{erases: true}
	cmd := &cobra.Command{
		Use:   "purge --older-than WHEN",
		Short: "Erase old settled operations",
		Long: `Erase settled operations that last changed before a time. A failure is deleted,
once the provider has forgotten its key. A success loses its answer and its history,
and stays as a small tombstone that stops the same ID from being sent again. An open
operation is never touched.

It counts and asks first. It can be stopped and run again.`,
		Example: "  saferetry purge --older-than 90d --dry-run\n  saferetry purge --older-than 2027-01-31 --yes",
		Args:    noArgs,
		PreRunE: notBlank("provider"),
		RunE: a.run(func(ctx context.Context, _ []string) error {
			ask := !yes && !o.DryRun
			if o.Before = before.Time; o.Before.IsZero() {
				return fail(exitUsage, "give --older-than, as in 90d or 2027-01-31")
			} else if o.Before.After(time.Now()) {
				return fail(exitUsage, "--older-than is %s, which is in the future", stamp(o.Before))
			} else if err := a.canAsk(); ask && err != nil {
				return err
			}
			s, err := a.open(ctx, access(!o.DryRun))
			if err != nil {
				return err
			}
			defer s.Close()
			if o.Provider, err = providerNamed(ctx, s, o.Provider); err != nil {
				return err
			}
			if ask {
				if err := a.confirmPurge(ctx, s, o); err != nil {
					return err
				}
			}
			return a.runPurge(ctx, s, o)
		}),
	}
	cmd.Flags().Var(&before, "older-than", "an age or a date, as in 90d or 2027-01-31 (required)")
	cmd.Flags().StringVar(&o.Provider, "provider", "", "only this provider's")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "count, and change nothing; needs no secret")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) confirmPurge(ctx context.Context, s store, o keystore.PurgeOptions) error {
	o.DryRun = true
	r, err := keystore.Purge(ctx, s, o)
	if err != nil {
		return err
	}
	return a.confirm(ctx, fmt.Sprintf("Purge %s, last changed before %s? This cannot be undone.", purged(r), dated(o.Before, time.Now())))
}

func purged(r keystore.PurgeResult) string {
	return fmt.Sprintf("%d succeeded and %d failed operations", r.Tombstoned, r.Deleted)
}

func (a *app) runPurge(ctx context.Context, s store, o keystore.PurgeOptions) error {
	verb := "Purged"
	if o.DryRun {
		verb = "Would purge"
	}
	progress := a.progress()
	o.Progress = func(r keystore.PurgeResult) { progress(verb + " " + purged(r)) }
	r, err := keystore.Purge(ctx, s, o)
	switch {
	case err != nil:
		return fmt.Errorf("stopped after %s; it is safe to run again: %w", purged(r), err)
	case a.json:
		a.out.json(purgeView{o.DryRun, o.Before.UTC(), r.Tombstoned, r.Deleted, r.Unreadable})
	default:
		a.out.line("%s %s, last changed before %s.", verb, purged(r), stamp(o.Before))
	}
	if r.Unreadable > 0 {
		return fail(exitAttention, "%d succeeded operations could not be opened, and were left alone", r.Unreadable)
	}
	return nil
}
