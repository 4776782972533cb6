package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry/keystore"
)

type resealView struct {
	Examined   int `json:"examined"`
	Resealed   int `json:"resealed"`
	Unreadable int `json:"unreadable"`
	Held       int `json:"held"`
}

func (a *app) reseal() *cobra.Command {
	return &cobra.Command{
		Use:   "reseal",
		Short: "Move every record to the current secret",
		Long: `Move every record from the secret in SAFERETRY_OLDER_SECRET to the one in
SAFERETRY_SECRET. It can be stopped and run again.

Run it only once every process of the application has the new secret as its current
one: a process that lacks it cannot read a resealed record.`,
		Args: noArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			s, err := a.open(ctx, sealedToo)
			if err != nil {
				return err
			}
			defer s.Close()
			progress := a.progress()
			r, err := s.Reseal(ctx, func(r keystore.ResealResult) { progress(resealed(r)) })
			switch {
			case err != nil:
				return fmt.Errorf("stopped after %d records; it is safe to run again: %w", r.Examined, err)
			case a.json:
				a.out.json(resealView(r))
			default:
				a.out.line("%s.", resealed(r))
			}
			if r.Unreadable+r.Held > 0 {
				return fail(exitAttention, "keep the older secrets: %d records could not be opened, and %d were held by a transaction, for which run it again", r.Unreadable, r.Held)
			}
			a.notes.line("Once no process seals with an older secret, only backups need it.")
			return nil
		}),
	}
}

func resealed(r keystore.ResealResult) string {
	return fmt.Sprintf("Resealed %d of %d records", r.Resealed, r.Examined)
}
