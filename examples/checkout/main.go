// Command checkout takes orders through fakes of three providers while answers get
// lost and its worker is killed, then holds what the worker was told against the
// providers' own ledgers. It needs no set-up, and exits with status 1 on a duplicate
// or a false outcome.
//
//	go run ./examples/checkout
//
// worker.go is the part that an application would write. The rest stages the faults.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/saferetry/saferetry/sandbox"
)

const orderCount = 36

// mishap is what goes wrong with an order: one fault for each of its first attempts.
type mishap struct {
	story  string
	faults []sandbox.Fault
}

func (s *stage) mishaps() map[string]mishap {
	m := func(story string, faults ...sandbox.Fault) mishap { return mishap{story, faults} }
	return map[string]mishap{
		"order-04": m("paid, but the answer was lost", sandbox.ResetAfter()),
		"order-08": m("paid out, then timed out", sandbox.StallAfter()),
		"order-12": m("503, 502, then half an answer", sandbox.Unavailable(), sandbox.BadGateway(), sandbox.CutBody()),
		"order-16": m("card declined", sandbox.Decline()),
		"order-19": m("paid, then our worker was killed", s.killWorker()),
		"order-23": m("429 with Retry-After", sandbox.RateLimit(time.Second)),
		"order-27": m("timed out, then 409 in progress", sandbox.Slow(1300*time.Millisecond)),
		"order-31": m("Vellus crashed and cannot tell", sandbox.CrashAfter()),
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if isWorker() {
		err = work(ctx, os.Stdin, os.Stdout)
	} else {
		err = run(ctx, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "checkout:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	s, err := newStage()
	if err != nil {
		return err
	}
	defer s.close()
	mishaps := s.mishaps()
	s.inject(mishaps)

	orders := make([]order, orderCount)
	for i := range orders {
		orders[i] = order{Number: i + 1, Provider: providers[i%len(providers)]}
	}
	fmt.Fprintf(out, "Taking %d orders through fakes of Vellus, Xfin and Pega Vez, with keys in SQLite.\n", len(orders))

	receipts, err := s.runWorker(ctx, orders)
	if s.killed.Load() {
		fmt.Fprintf(out, "The worker was killed with SIGKILL during %s. A new one starts again from %s.\n", orders[len(receipts)].id(), orders[0].id())
		receipts, err = s.runWorker(ctx, orders)
	}
	if err != nil {
		return err
	}
	return audit(out, receipts, mishaps, s.effects())
}
