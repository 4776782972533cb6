package main

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry/sandbox"
)

type sandboxOptions struct {
	port      uint16
	seed      uint64
	rate      float64
	faults    []string
	writeOnly bool
}

// fake is one provider of the sandbox.
type fake struct {
	*sandbox.Provider
	name    string
	plan    faultPlan
	printed int // effects
}

type effectView struct {
	At         time.Time    `json:"at"`
	Provider   string       `json:"provider"`
	Kind       sandbox.Kind `json:"kind"`
	Key        string       `json:"key"`
	ResourceID string       `json:"resource_id"`
}

func (a *app) sandbox() *cobra.Command {
	var o sandboxOptions
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Serve fakes of Vellus, Xfin and Pega Vez on loopback, with faults",
		Long: `Serve fakes of Vellus, Xfin and Pega Vez on 127.0.0.1 until interrupted. They take
any credential and keep everything in memory. Each real effect is printed as it
happens, whatever the client was told.

Each --fault strikes the first attempt of that provider's next operation:
` + faultHelp(),
		Example: "  saferetry sandbox --fault-rate 0.3 --seed 7\n  saferetry sandbox --fault vellus=crash-after --fault pegavez=unknown-result",
		Args:    noArgs,
		RunE:    a.run(func(ctx context.Context, _ []string) error { return a.serveFakes(ctx, &o) }),
	}
	f := cmd.Flags()
	f.Uint16Var(&o.port, "port", 8471, "Vellus's `port`; Xfin and Pega Vez take the next two; 0 picks free ones")
	f.Float64Var(&o.rate, "fault-rate", 0, "the `share` of writes, 0 to 1, that meet a network fault")
	f.Uint64Var(&o.seed, "seed", 1, "the same `number` and order of requests give the same faults")
	f.StringSliceVar(&o.faults, "fault", nil, "`provider=fault` for its next operation; may be repeated")
	f.BoolVar(&o.writeOnly, "write-only-tokens", false, "answer 403 to reads by a credential that has written, so that a reconciler leaves unknown results to you")
	return cmd
}

func (a *app) serveFakes(ctx context.Context, o *sandboxOptions) error {
	fakes := []*fake{
		{Provider: sandbox.NewVellus(), name: "vellus"},
		{Provider: sandbox.NewXfin(), name: "xfin"},
		{Provider: sandbox.NewPegaVez(), name: "pegavez"},
	}
	if math.IsNaN(o.rate) || o.rate < 0 || o.rate > 1 {
		return fail(exitUsage, "--fault-rate is a share from 0 to 1: for 30%%, give 0.3")
	} else if int(o.port)+len(fakes)-1 > math.MaxUint16 {
		return fail(exitUsage, "--port must leave room for the next two ports")
	} else if err := planFaults(fakes, o.faults); err != nil {
		return &exitError{exitUsage, err}
	}
	urls, rows := map[string]string{}, [][]string{}
	for i, f := range fakes {
		defer f.Close()
		f.plan.writeOnly = o.writeOnly
		f.KeepRequests(0)
		f.Inject(f.plan.pick)
		f.Chaos(o.seed+uint64(i), o.rate)
		port := int(o.port)
		if port != 0 {
			port += i
		}
		url, err := f.Listen(port)
		if err != nil {
			return fail(exitFault, "%w; choose another --port", err)
		}
		urls[f.name], rows = url, append(rows, []string{f.name, url})
	}
	if a.json {
		a.out.json(urls)
	} else {
		a.out.table(rows)
	}
	a.notes.line("Any credential is accepted. Real effects follow; Ctrl-C stops.")
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil && a.out.err == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		for _, f := range fakes {
			a.printEffects(f)
		}
	}
	return nil
}

func (a *app) printEffects(f *fake) {
	if _, effects := f.Counts(); effects == f.printed {
		return
	}
	for _, e := range f.Ledger()[f.printed:] {
		if f.printed++; a.json {
			a.out.json(effectView{e.Time.UTC(), f.name, e.Kind, e.Key, e.ResourceID})
		} else {
			a.out.line("%s  %s  %s %s  key %s", stamp(e.Time), f.name, e.Kind, e.ResourceID, e.Key)
		}
	}
}
