package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

func absent(s *suite) {
	_, err := s.a.Load(s.Context(), "never-heard-of")
	require.ErrorIs(s, err, keystore.ErrNotFound)

	r := s.fresh("not-saved-yet")
	for _, r.Version = range []int64{2, 0, -1} {
		require.ErrorIs(s, s.a.Save(s.Context(), r), keystore.ErrConflict, "version %d of an absent record", r.Version)
	}
	_, err = s.a.Load(s.Context(), r.ID)
	require.ErrorIs(s, err, keystore.ErrNotFound)
}

// roundTrip sets every field, then clears every field, in each state.
func roundTrip(s *suite) {
	for _, state := range keystore.States() {
		full := s.fresh(string(state))
		full.State, full.Purged = state, state == keystore.Succeeded
		s.save(full)
		s.holds(full)

		bare := keystore.Record{ID: full.ID, State: state, Version: 2, Created: full.Created}
		s.save(bare)
		s.holds(bare)
	}
}

func largeBodies(s *suite) {
	body := make([]byte, 10<<20) // the transport's default limit
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	r := s.fresh("large")
	r.Request.Body, r.Response.Body = body, body[1:1<<20]
	s.save(r)
	got, err := s.b.Load(s.Context(), r.ID)
	require.NoError(s, err)
	require.True(s, bytes.Equal(r.Request.Body, got.Request.Body), "the request's body changed")
	require.True(s, bytes.Equal(r.Response.Body, got.Response.Body), "the response's body changed")
}

func versions(s *suite) {
	stored := s.fresh("order")
	for stored.Version = 1; stored.Version <= 3; stored.Version++ {
		s.save(stored)
		wrong := stored
		wrong.Key = "must-not-be-stored"
		for _, wrong.Version = range []int64{0, 1, stored.Version - 1, stored.Version, stored.Version + 2} {
			require.ErrorIs(s, s.b.Save(s.Context(), wrong), keystore.ErrConflict, "version %d over %d", wrong.Version, stored.Version)
		}
		s.holds(stored)
	}
}

func aliasing(s *suite) {
	scribble := func(r keystore.Record) {
		clear(r.Request.Body)
		clear(r.Request.Header["Content-Type"])
		clear(r.Response.Body)
		clear(r.Response.Header)
		clear(r.History)
		clear(r.RetiredKeys)
		r.Response.StatusCode = 0
	}
	r := s.fresh("order")
	s.save(r)
	require.Equal(s, Sample(r.ID), r, "Save changed its argument")
	scribble(r)
	s.holds(Sample(r.ID))

	loaded, err := s.a.Load(s.Context(), r.ID)
	require.NoError(s, err)
	scribble(loaded)
	s.holds(Sample(r.ID))
}

// oddIDs are IDs that a store might confuse with each other, or with its own syntax.
func oddIDs(s *suite) {
	var records []keystore.Record
	for i, id := range []string{
		"a", "A", "a ", " a", "á", "a\u0301", "a%", "a_", "%", "1", "01", "1.0", "1e0", "NULL", "null",
		"order-42/refund/1", "../..", `a\`, `'); DROP TABLE orders; --`, `{"a",b}`, "$1", "?", "注文🧾",
		strings.Repeat("x", 254) + "1", strings.Repeat("x", 254) + "2", strings.Repeat("€", 85),
	} {
		r := s.fresh(id)
		r.Attempts = i
		s.save(r)
		r.Version++
		s.save(r)
		records = append(records, r)
	}
	for _, r := range records {
		s.holds(r)
	}
}

// cancelled checks that a call that did not finish claims nothing about the record.
func cancelled(s *suite) {
	r := s.fresh("order")
	s.save(r)
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, err := s.a.Load(ctx, r.ID)
	require.NotErrorIs(s, err, keystore.ErrNotFound)

	r.Version++
	err = s.a.Save(ctx, r)
	require.NotErrorIs(s, err, keystore.ErrConflict)
	if err == nil {
		s.holds(r)
	}
	s.save(s.fresh("next"))
}

// insertRace has several writers on each handle race for each of many IDs at once.
func insertRace(s *suite) {
	const ids, writers = 24, 6
	var outcomes [ids][writers]error
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range ids {
		r := s.fresh(fmt.Sprint("order-", i))
		for w := range writers {
			group.Go(func() {
				mine := r
				mine.Attempts = w
				<-start
				outcomes[i][w] = s.handle(w).Save(s.Context(), mine)
			})
		}
	}
	close(start)
	group.Wait()
	for i := range ids {
		want, winners := Sample(fmt.Sprint("order-", i)), 0
		for w, err := range outcomes[i] {
			if err == nil {
				want.Attempts, winners = w, winners+1
			} else {
				require.ErrorIs(s, err, keystore.ErrConflict)
			}
		}
		require.Equal(s, 1, winners, "writers that were told they saved %q", want.ID)
		s.holds(want)
	}
}

// updateRace counts by compare-and-swap. A false success loses an increment, and a
// false conflict adds one.
func updateRace(s *suite) {
	const ids, writers, rounds = 3, 6, 12
	for i := range ids {
		r := s.fresh(fmt.Sprint("counter-", i))
		r.Attempts = 0
		s.save(r)
	}
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			// A writer loses a round only when another wins one.
			for won, tries := 0, 0; won < rounds; tries++ {
				r, err := s.handle(w).Load(s.Context(), fmt.Sprint("counter-", (w+won)%ids))
				if err == nil {
					r.Version, r.Attempts = r.Version+1, r.Attempts+1
					err = s.handle(w).Save(s.Context(), r)
				}
				if err == nil {
					won++
				} else if !errors.Is(err, keystore.ErrConflict) || tries > writers*rounds {
					assert.NoError(s, err)
					return
				}
			}
		})
	}
	group.Wait()
	for i := range ids {
		want := Sample(fmt.Sprint("counter-", i))
		want.Attempts = writers * rounds / ids
		want.Version += int64(want.Attempts)
		s.holds(want)
	}
}
