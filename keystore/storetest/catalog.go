package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

// populate saves records that mix states, providers and owners, with ties in time
// between IDs whose order in bytes is not a dictionary's.
func (s *suite) populate() (all []keystore.Summary) {
	for i := range 60 {
		r := s.fresh(fmt.Sprint([]string{"a", "B", "é", "_"}[i%4], i))
		r.Provider, r.Created = []string{"vellus", "xfin", ""}[i%3], at(i*7%10*i%11)
		s.save(r)
		r.Version, r.State, r.Owner = 2, keystore.States()[i%5], []string{"ours", "theirs"}[i%2]
		r.Purged, r.Due = r.State == keystore.Succeeded && i%2 == 0, at(i%7)
		if i%9 < 2 {
			r.Due = time.Time{}
		}
		s.save(r)
		all = append(all, r.Summary())
	}
	return all
}

// pages checks that paging at several sizes gives the records that keep accepts,
// ordered by a time and then by ID.
func (s *suite) pages(all []keystore.Summary, keep func(keystore.Summary) bool, by func(keystore.Summary) time.Time,
	read func(after keystore.Cursor, limit int) ([]keystore.Summary, error),
) {
	s.Helper()
	want := slices.DeleteFunc(slices.Clone(all), func(r keystore.Summary) bool { return !keep(r) })
	slices.SortFunc(want, func(a, b keystore.Summary) int { return cmp.Or(by(a).Compare(by(b)), cmp.Compare(a.ID, b.ID)) })
	for _, limit := range []int{4, 1000} {
		var after keystore.Cursor
		for expected := range slices.Chunk(want, limit) {
			got, err := read(after, limit)
			require.NoError(s, err)
			require.Equal(s, expected, got)
			after = keystore.Cursor{Time: by(got[len(got)-1]), ID: got[len(got)-1].ID}
		}
		rest, err := read(after, limit)
		require.NoError(s, err)
		require.Empty(s, rest)
	}
	none, err := read(keystore.Cursor{}, 0)
	require.NoError(s, err)
	require.Empty(s, none, "a limit of zero")
}

func page(s *suite) {
	type summary = keystore.Summary
	type states = []keystore.State
	all := s.populate()
	check := func(f keystore.Filter, keep func(summary) bool) {
		s.Helper()
		s.pages(all, keep, func(r summary) time.Time { return r.Created }, func(after keystore.Cursor, limit int) ([]summary, error) {
			return s.catalog.Page(s.Context(), f, after, limit)
		})
	}
	check(keystore.Filter{}, func(summary) bool { return true })
	check(keystore.Filter{States: states{keystore.Unknown, keystore.Unknown}}, func(r summary) bool { return r.State == keystore.Unknown })
	check(keystore.Filter{States: states{"no such' state"}}, func(summary) bool { return false })
	check(keystore.Filter{Provider: "xfin"}, func(r summary) bool { return r.Provider == "xfin" })
	check(keystore.Filter{Provider: "x%"}, func(summary) bool { return false })
	for _, part := range []string{all[1].ID, all[2].Key[1:], "%", "_", "!", "\x00"} {
		check(keystore.Filter{Contains: strings.ToUpper(part)}, func(r summary) bool {
			return strings.Contains(strings.ToLower(r.ID+" "+r.Key), strings.ToLower(part))
		})
	}
	check(keystore.Filter{SkipPurged: true}, func(r summary) bool { return !r.Purged })
	check(keystore.Filter{Since: at(3)}, func(r summary) bool { return !r.Created.Before(at(3)) })
	check(keystore.Filter{Before: at(3)}, func(r summary) bool { return r.Created.Before(at(3)) })
	check(keystore.Filter{Since: at(3).Add(1), Before: at(7).Add(1)}, func(r summary) bool {
		return r.Created.After(at(3)) && !r.Created.After(at(7))
	})
	check(keystore.Filter{States: states{keystore.Succeeded, keystore.Failed}, Provider: "vellus", Before: at(9), SkipPurged: true},
		func(r summary) bool {
			return r.State.Settled() && r.Provider == "vellus" && r.Created.Before(at(9)) && !r.Purged
		})
}

func due(s *suite) {
	all := s.populate()
	for _, now := range []time.Time{at(-1), at(3).Add(-1), at(3), at(100)} {
		s.pages(all,
			func(r keystore.Summary) bool { return r.Owner == "ours" && !r.Due.IsZero() && !r.Due.After(now) },
			func(r keystore.Summary) time.Time { return r.Due },
			func(after keystore.Cursor, limit int) ([]keystore.Summary, error) {
				return s.catalog.Due(s.Context(), "ours", now, after, limit)
			})
	}
}

func count(s *suite) {
	got, err := s.catalog.Count(s.Context())
	require.NoError(s, err)
	require.Empty(s, got)

	all := s.populate()
	slices.SortFunc(all, func(a, b keystore.Summary) int { return a.Created.Compare(b.Created) })
	for _, states := range [][]keystore.State{nil, {keystore.Pending, keystore.Unknown, keystore.Pending}} {
		var want []keystore.Tally
		for _, r := range all {
			if i := slices.IndexFunc(want, func(t keystore.Tally) bool { return t.Provider == r.Provider && t.State == r.State }); i >= 0 {
				want[i].Count++
			} else if states == nil || slices.Contains(states, r.State) {
				want = append(want, keystore.Tally{Provider: r.Provider, State: r.State, Count: 1, Oldest: r.Created})
			}
		}
		got, err := s.catalog.Count(s.Context(), states...)
		require.NoError(s, err)
		require.ElementsMatch(s, want, got)
	}
}

func deletion(s *suite) {
	ctx, first := s.Context(), s.fresh("order")
	require.ErrorIs(s, s.catalog.Delete(ctx, first.Summary()), keystore.ErrConflict, "an absent record")
	s.save(first)
	stale := first.Summary()
	first.Version++
	s.save(first)
	require.ErrorIs(s, s.catalog.Delete(ctx, stale), keystore.ErrConflict, "an older version")
	s.holds(first)

	require.NoError(s, s.catalog.Delete(ctx, first.Summary()))
	_, err := s.a.Load(ctx, first.ID)
	require.ErrorIs(s, err, keystore.ErrNotFound)
	left, err := s.catalog.Due(ctx, first.Owner, at(100), keystore.Cursor{}, 1)
	require.NoError(s, err)
	require.Empty(s, left)

	// The ID is used again: whoever still holds its first record may not touch the second.
	second := Sample(first.ID)
	second.Created = second.Created.Add(time.Microsecond)
	s.save(second)
	require.ErrorIs(s, s.b.Save(ctx, first), keystore.ErrConflict)
	require.ErrorIs(s, s.catalog.Delete(ctx, stale), keystore.ErrConflict)
	s.holds(second)
}

func purge(s *suite) {
	saved := map[keystore.State]keystore.Record{}
	for _, state := range keystore.States() {
		r := s.fresh(string(state))
		r.State, r.Due, r.Recovery = state, time.Time{}, keystore.Recovery{}
		r.Created, r.Updated = r.Created.AddDate(-30, 0, 0), r.Updated.AddDate(-30, 0, 0)
		r.KeyExpires = r.Created.Add(24 * time.Hour)
		s.save(r)
		saved[state] = r
	}
	result, err := keystore.Purge(s.Context(), s.catalog, keystore.PurgeOptions{Before: time.Now()})
	require.NoError(s, err)
	require.Equal(s, keystore.PurgeResult{Tombstoned: 1, Deleted: 1}, result)

	for state, r := range saved {
		got, err := s.a.Load(s.Context(), r.ID)
		switch state {
		case keystore.Failed:
			require.ErrorIs(s, err, keystore.ErrNotFound)
		case keystore.Succeeded:
			require.NoError(s, err)
			require.True(s, got.Purged)
			require.Equal(s, r.Fingerprint, got.Fingerprint)
		default:
			s.holds(r)
		}
	}
}
