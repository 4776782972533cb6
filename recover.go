package saferetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/saferetry/saferetry/keystore"
)

// RecoveryPolicy sets up [Transport.Recover]. Zero fields take their defaults.
type RecoveryPolicy struct {
	// Workers is how many operations one Recover works on at once. Default 32.
	Workers int
	// PollInterval is the time between looks for due work. It is also the first pause
	// of an operation that stays unfinished, which doubles up to 5 min. Default 1 s.
	PollInterval time.Duration
	// HandlerTimeout bounds one call of the handler. Default 1 min.
	HandlerTimeout time.Duration
	// SendWithin is how long a prepared operation may stay unsent before it fails. Default 24 h.
	SendWithin time.Duration
}

func (p *RecoveryPolicy) fill() error {
	if p.Workers < 0 || min(p.PollInterval, p.HandlerTimeout, p.SendWithin) < 0 {
		return errors.New("no field of Config.Recovery may be negative")
	}
	p.Workers = cmp.Or(p.Workers, 32)
	p.PollInterval = cmp.Or(p.PollInterval, time.Second)
	p.HandlerTimeout = cmp.Or(p.HandlerTimeout, time.Minute)
	p.SendWithin = cmp.Or(p.SendWithin, 24*time.Hour)
	return nil
}

const (
	maxRecoveryPause = 5 * time.Minute
	duePageSize      = 256
	maxSnoozed       = 10_000
)

// recoveryPause is the pause after that many earlier ones. It stays short enough
// for many tries within the key's life.
func (t *Transport) recoveryPause(pauses int) (d time.Duration) {
	b := newBackoff(t.config.Recovery.PollInterval, min(maxRecoveryPause, t.profile.KeyTTL/24))
	for range min(pauses, 30) + 1 {
		d = b.NextBackOff()
	}
	return d
}

// Recover finishes this transport's Prepared and Pending operations as they fall
// due, until ctx ends; then it waits for its workers and returns nil. Run it in any
// number of processes. It needs Config.Credential and a [keystore.Catalog] as its
// store, and returns an error at once without them. Later faults go to the Logger
// and the Hook, and are retried.
//
// handle is told the outcome (Succeeded, Failed or Unknown) of each operation that
// was prepared, or that recovery or Resolve brought to one: at least once, until it
// returns nil, and again whenever the outcome changes. Calls for one operation do
// not overlap while handle keeps to its context. A panic counts as an error.
func (t *Transport) Recover(ctx context.Context, handle func(context.Context, keystore.Record) error) error {
	catalog, ok := t.config.Store.(keystore.Catalog)
	switch {
	case !ok:
		return errors.New("saferetry: Recover needs a store that can list its records: a keystore.Catalog")
	case t.config.Credential == nil:
		return errors.New("saferetry: Recover needs Config.Credential, since credentials are never stored")
	case handle == nil:
		return errors.New("saferetry: Recover needs a handler")
	}
	r := &recovery{t: t, catalog: catalog, handle: handle, busy: map[string]bool{}, snoozed: map[string]snooze{}}
	r.workers.SetLimit(t.config.Recovery.Workers)
	// A deadline on ctx only says when to stop. Calls that saw it would cut their attempts ever shorter.
	until := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(withoutOperation(ctx)))
	defer cancel()
	defer context.AfterFunc(until, cancel)()
	for failures := 0; until.Err() == nil; {
		wait := t.config.Recovery.PollInterval
		if err := r.sweep(ctx); err != nil {
			r.trouble(ctx, "", err)
			wait, failures = t.recoveryPause(min(failures, 4)), failures+1
		} else {
			failures = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return r.workers.Wait()
}

// recovery is one run of Recover.
type recovery struct {
	t       *Transport
	catalog keystore.Catalog
	handle  func(context.Context, keystore.Record) error
	workers errgroup.Group

	senders      atomic.Int32
	noCredential atomic.Bool // so that a backlog does not flood whatever issues credentials

	mu      sync.Mutex
	busy    map[string]bool
	snoozed map[string]snooze // records that could not be read or written, so cannot hold their own pause
}

type snooze struct {
	until    time.Time
	failures int
}

// sweep hands everything that is due to the workers.
func (r *recovery) sweep(ctx context.Context) error {
	start := now()
	r.noCredential.Store(false)
	r.forgetOldSnoozes(start)
	for after := (keystore.Cursor{}); ctx.Err() == nil; {
		page, err := r.catalog.Due(ctx, r.t.origin.owner, start, after, duePageSize)
		if err != nil {
			return fmt.Errorf("look for due operations: %w", err)
		}
		if len(page) > 0 {
			after = keystore.Cursor{Time: page[len(page)-1].Due, ID: page[len(page)-1].ID}
		}
		// Other machines read the same page. In the same order they would collide on every record.
		rand.Shuffle(len(page), func(i, j int) { page[i], page[j] = page[j], page[i] })
		for _, s := range page {
			r.dispatch(ctx, s)
		}
		if len(page) < duePageSize {
			break
		}
	}
	return nil
}

func (r *recovery) dispatch(ctx context.Context, s keystore.Summary) {
	var sender int32
	if unfinished(s.State) {
		// In an outage, sends queue at the gate: leave workers free for the handler.
		crowded := int(r.senders.Load()) >= max(r.t.config.Recovery.Workers/2, 1) && r.t.gate.closed()
		if crowded || r.noCredential.Load() {
			return
		}
		sender = 1
	}
	if ctx.Err() != nil || !r.take(s.ID) {
		return
	}
	r.senders.Add(sender)
	r.workers.Go(func() error {
		defer r.senders.Add(-sender)
		var err error
		defer func() { r.putBack(s.ID, err != nil) }() // also if the handler ends its goroutine
		if err = r.visit(ctx, s.ID); err != nil {
			r.trouble(ctx, s.ID, err)
		}
		return nil
	})
}

func (r *recovery) take(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy[id] || now().Before(r.snoozed[id].until) {
		return false
	}
	r.busy[id] = true
	return true
}

func (r *recovery) putBack(id string, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.busy, id)
	s := r.snoozed[id]
	if delete(r.snoozed, id); failed && len(r.snoozed) < maxSnoozed {
		r.snoozed[id] = snooze{now().Add(r.t.recoveryPause(s.failures)), s.failures + 1}
	}
}

func (r *recovery) forgetOldSnoozes(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.snoozed, func(_ string, s snooze) bool { return now.Sub(s.until) > maxRecoveryPause })
}

func (r *recovery) trouble(ctx context.Context, id string, err error) {
	if ctx.Err() == nil {
		c := call{t: r.t, record: keystore.Record{ID: id}, recovering: true}
		c.emit(ctx, Event{Kind: Trouble, Err: err})
	}
}
