package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// bench is the parent process. It serves HTTP, owns the databases, and starts a
// fresh child process for every round of every trial.
type bench struct {
	options
	out      io.Writer
	scratch  string
	command  string // cmd/saferetry, built on first use
	buildErr error
	server   *server
	postgres *database // started on first use
	places   atomic.Int64
	ran      atomic.Int64
}

func (b *bench) open() (err error) {
	if b.profileDir != "" {
		if err := os.MkdirAll(b.profileDir, 0o750); err != nil {
			return err
		}
	}
	if b.scratch, err = os.MkdirTemp("", "saferetry-bench-"); err != nil {
		return err
	}
	b.server = newServer()
	return nil
}

func (b *bench) close() (err error) {
	if b.server != nil {
		b.server.Close()
	}
	if b.postgres != nil {
		err = b.postgres.close()
	}
	return errors.Join(err, os.RemoveAll(b.scratch))
}

// trial is one contender under one load.
type trial struct {
	Task    string // a key of contenders or tasks; several, joined by "+", run in turn
	Store   string // memory, sqlite, postgres, or none
	Callers int
	Variant string // one of the variants below, or the contender's own
	Body    int    // bytes; zero means 400
	Records int
	Place   place // zero: a new, empty one for each round
}

const (
	defaultBase = "default-base"
	randomIDs   = "random-ids"
)

// String is the trial's name in the progress log, for -only, and for its profiles.
func (t trial) String() string {
	name := t.Task
	for _, part := range []string{t.Store, fmt.Sprint(t.Callers), t.Variant, fmt.Sprint(t.Body, "B"), fmt.Sprint(t.Records, "records"), t.Place.Label} {
		if part != "" && part[0] != '0' {
			name += "/" + part
		}
	}
	return name
}

// figures is what one round measured, by name.
type figures map[string]float64

// results holds each trial's rounds.
type results map[trial][]figures

func (r results) of(t trial, name string) (s sample) {
	for _, round := range r[t] {
		s = append(s, round[name])
	}
	return s
}

// plan is how long a section measures, unless the flags say otherwise.
type plan struct {
	rounds int
	length time.Duration
}

func (b *bench) plan(rounds int, length time.Duration) plan {
	return plan{cmp.Or(b.rounds, rounds), cmp.Or(b.length, length)}
}

// interleave runs each trial once per round, and reverses the order from one round
// to the next, so that a drift in the machine's speed favours nobody.
func (b *bench) interleave(ctx context.Context, p plan, trials []trial) (results, error) {
	var order []trial
	for _, t := range trials {
		if b.only.MatchString(t.String()) && !slices.Contains(order, t) {
			order = append(order, t)
		}
	}
	all := results{}
	for range p.rounds {
		for _, t := range order {
			f, err := b.round(ctx, t, p.length)
			if err != nil {
				return nil, err
			}
			all[t] = append(all[t], f)
		}
		slices.Reverse(order)
	}
	return all, nil
}

// round runs a trial once, and checks that the server saw exactly what it should have.
func (b *bench) round(ctx context.Context, t trial, length time.Duration) (f figures, err error) {
	if t.Place == (place{}) {
		if t.Place, err = b.newPlace(ctx, t.Store, ""); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, b.remove(ctx, t.Place)) }()
	}
	if f, err = b.spawn(ctx, t, length); err != nil {
		return nil, err
	}
	if got, want := b.server.requests.Swap(0), int64(f[requests]); got != want {
		return nil, fmt.Errorf("%v: the server got %d requests, and should have got %d", t, got, want)
	}
	return f, nil
}

func (b *bench) spawn(ctx context.Context, t trial, length time.Duration) (f figures, err error) {
	spec, err := json.Marshal(job{t, b.server.URL, length, b.pool, b.ballast, b.profileDir, b.command})
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self)
	// With its variables set, DBOS would connect to its vendor's service.
	child.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DBOS") })
	child.Env = append(child.Env, jobVariable+"="+string(spec))
	out, err := output(child)
	if err == nil {
		err = json.Unmarshal(out, &f)
	}
	if err != nil {
		return nil, fmt.Errorf("%v: %w", t, err)
	}
	b.ran.Add(1)
	if !b.quiet {
		fmt.Fprintf(os.Stderr, "%-44v %v\n", t, f)
	}
	return f, nil
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return out, nil
}
