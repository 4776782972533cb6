package simulation

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

const (
	writeFails   fault = "write fails"
	writeUnacked fault = "write lands unacknowledged"
	writeLate    fault = "write fails, and lands later"
	writeSlow    fault = "write is slow"
	ackSlow      fault = "write is acknowledged slowly"

	readFails fault = "read fails"
	readSlow  fault = "read returns slowly"
)

var (
	writeFaults = []fault{writeFails, writeUnacked, writeLate, writeSlow, ackSlow}
	readFaults  = []fault{readFails, readSlow}
)

// store is one process's connection to the shared store.
type store struct{ p *process }

// begin is the start of a store's method. It returns the fault, and a time for it to take.
func (c *call) begin(ctx context.Context, place string, h hazard) (f fault, delay time.Duration, err error) {
	if err := errors.Join(c.step(place), ctx.Err()); err != nil {
		return "", 0, err
	}
	w := c.p.w
	w.locked(func() {
		if f = w.strike(c.dice, h); f != "" {
			delay = c.upTo(oneOf(c.dice, time.Second, w.retry.AttemptTimeout, 30*time.Second))
			w.log(c.name, "FAULT: %s (%v)", f, delay)
		}
	})
	return f, delay, nil
}

func read[T any](ctx context.Context, c *call, get func() (T, error)) (none T, err error) {
	f, delay, err := c.begin(ctx, "", c.p.w.read)
	switch {
	case err != nil:
		return none, err
	case f == readFails:
		return none, errInjected
	}
	found, err := get()
	if f == readSlow {
		if err := errors.Join(sleep(ctx, delay), c.step("")); err != nil {
			return none, err
		}
	}
	return found, err
}

func (c *call) write(ctx context.Context, apply func() error) error {
	f, delay, err := c.begin(ctx, beforeWrite, c.p.w.write)
	switch {
	case err != nil:
		return err
	case f == writeFails:
		return errInjected
	case f == writeLate:
		c.p.w.daemons.Go(func() {
			if sleep(c.p.w.ctx, min(delay, maxRestart)) == nil {
				_ = apply()
			}
		})
		return errInjected
	case f == writeSlow:
		if err := errors.Join(sleep(ctx, delay), c.p.ctx.Err()); err != nil {
			return err
		}
	}
	if err = apply(); f == writeUnacked || (f == ackSlow && sleep(ctx, delay) != nil) {
		err = errInjected
	}
	if c.step(afterWrite) != nil {
		return errDead
	}
	return err
}

func (s store) Load(ctx context.Context, id string) (keystore.Record, error) {
	return read(ctx, s.p.callOf(ctx, id), func() (keystore.Record, error) { return s.p.w.memory.Load(ctx, id) })
}

func (s store) Save(ctx context.Context, r keystore.Record) error {
	c, w := s.p.callOf(ctx, r.ID), s.p.w
	if r.Response != nil { // a late write outlives this call
		r.Response = &keystore.Response{StatusCode: r.Response.StatusCode, Header: r.Response.Header.Clone(), Body: bytes.Clone(r.Response.Body)}
	}
	return c.write(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if op := w.byID[r.ID]; op != nil && op.tx != nil {
			return keystore.ErrUncommitted
		}
		return c.save(&r)
	})
}

// save needs w.mu.
func (c *call) save(r *keystore.Record) error {
	w := c.p.w
	if err := w.memory.Save(context.Background(), *r); err != nil {
		return err
	}
	if w.byID[r.ID] == nil { // the transport has named it
		c.op.id, w.byID[r.ID] = r.ID, c.op
	}
	w.byID[r.ID].observe(c, r)
	return nil
}

func (s store) Delete(ctx context.Context, summary keystore.Summary) error {
	c, w := s.p.callOf(ctx, summary.ID), s.p.w
	return c.write(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		op := w.byID[summary.ID]
		if op.tx != nil {
			return keystore.ErrUncommitted
		}
		err := w.memory.Delete(context.Background(), summary)
		if err == nil {
			op.observe(c, &keystore.Record{})
		}
		return err
	})
}

func (s store) Page(ctx context.Context, f keystore.Filter, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	return read(ctx, s.p.callOf(ctx, ""), func() ([]keystore.Summary, error) { return s.p.w.memory.Page(ctx, f, after, limit) })
}

func (s store) Count(ctx context.Context, states ...keystore.State) ([]keystore.Tally, error) {
	return s.p.w.memory.Count(ctx, states...)
}

// Due holds an empty answer back until something is due. That leaves out the polls
// that would find nothing, of which an idle day has 86,400.
func (s store) Due(ctx context.Context, owner string, now time.Time, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	w := s.p.w
	page, err := read(ctx, s.p.callOf(ctx, ""), func() ([]keystore.Summary, error) { return w.memory.Due(ctx, owner, now, after, limit) })
	for err == nil && len(page) == 0 {
		due, written := w.nextDue()
		var comes <-chan time.Time
		if !due.IsZero() {
			comes = time.After(time.Until(due))
		}
		select {
		case <-comes:
			return nil, nil
		case <-written:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return page, err
}

// transaction is the caller's own, as in SQL: it holds its row, and others see its
// write only after the commit.
type transaction struct {
	store
	c       *call
	pending *keystore.Record
}

func (tx *transaction) Save(ctx context.Context, r keystore.Record) error {
	if err := errors.Join(tx.c.step(inTx), ctx.Err()); err != nil {
		return err
	}
	op := tx.c.op
	op.w.mu.Lock()
	defer op.w.mu.Unlock()
	switch stored := op.stored(); {
	case op.tx != nil:
		return keystore.ErrUncommitted
	case stored.number != r.Version-1, stored.number > 0 && !stored.created.Equal(r.Created):
		return keystore.ErrConflict
	}
	op.tx, tx.pending = tx, &r
	return nil
}

// end commits or rolls back, and reports whether it committed. A crash rolls back.
func (tx *transaction) end(commit bool) bool {
	c, w := tx.c, tx.p.w
	commit = c.step(inTx) == nil && commit
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.op.tx == tx {
		c.op.tx = nil
	}
	if !commit {
		w.reached["rollback"]++
		c.log("rolls back")
		return false
	}
	w.reached["commit"]++
	c.log("commits")
	if tx.pending != nil {
		if err := c.save(tx.pending); err != nil {
			w.violate("the simulation's own", "a held row changed: %v", err)
		}
	}
	return true
}
