package main

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/saferetry/saferetry"
)

// audit prints the interesting orders and the totals. It returns an error if the
// ledgers hold a duplicate, or contradict a receipt.
func audit(out io.Writer, receipts []receipt, mishaps map[string]mishap, effects map[string]int) error {
	var total, duplicates, untrue int
	for _, n := range effects {
		total += n
		duplicates += max(n-1, 0)
	}

	outcomes := map[saferetry.Outcome]int{}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nORDER\tPROVIDER\tWHAT WENT WRONG\tATTEMPTS\tOUTCOME\tEFFECTS")
	for _, r := range receipts {
		id := r.Order.id()
		outcomes[r.Outcome]++
		wrong := (r.Outcome == saferetry.OutcomeSucceeded && effects[id] == 0) || (r.Outcome == saferetry.OutcomeFailed && effects[id] > 0)
		if wrong {
			untrue++
		}
		if m, staged := mishaps[id]; staged || wrong || effects[id] > 1 {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%d\n", id, r.Order.Provider, m.story, r.Attempts, r.Outcome, effects[id])
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}

	fmt.Fprintf(out, "\nThe worker was told:  %d succeeded, %d failed, %d unknown (for a person to settle)\n",
		outcomes[saferetry.OutcomeSucceeded], outcomes[saferetry.OutcomeFailed], outcomes[saferetry.OutcomeUnknown])
	fmt.Fprintf(out, "The ledgers show:     %d effects, %d duplicates, %d false outcomes\n", total, duplicates, untrue)
	if duplicates > 0 || untrue > 0 {
		return errors.New("the ledgers show a duplicate or a false outcome")
	}
	return nil
}
