package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) show() *cobra.Command {
	var bodies bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Say whether an operation happened, what was tried, and what to do next",
		Long: `Say whether an operation happened, what was tried, and what to do next.
Without the secret it gives only the state, the key and the times.`,
		Example: "  saferetry show order-42/charge",
		Args:    oneID,
		RunE: a.run(func(ctx context.Context, args []string) error {
			need := access(bodies || haveSecret())
			s, err := a.open(ctx, need)
			if err != nil {
				return err
			}
			defer s.Close()
			now := time.Now()
			var v operationView
			if need == readableOnly {
				summary, err := s.Summary(ctx, strings.TrimSpace(args[0]))
				if err != nil {
					return explainMissing(err, args[0])
				}
				v.summaryView = viewOfSummary(summary)
				v.Next = []step{{Text: "Set " + envSecret + " to see the attempts and what to do next."}}
			} else {
				r, err := load(ctx, s, args[0])
				if err != nil {
					return err
				}
				v = viewOfRecord(&r, bodies)
				v.Next = advise(&r, now)
			}
			if a.json {
				a.out.json(v)
			} else {
				v.print(a.out, now)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&bodies, "bodies", false, "also print the query, headers and bodies, which may hold personal data")
	return cmd
}
