package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

func TestBatchLimits(t *testing.T) {
	write := func(id string, size int) *Write {
		return &Write{Summary: keystore.Summary{ID: id}, Sealed: make([]byte, size)}
	}
	sizes := func(waiting ...*Write) (sizes []int) {
		for q := (&queue{waiting: waiting, running: 1, claims: map[claim]*Write{}}); len(q.waiting) > 0; {
			batch := new(Batch)
			q.take(batch)
			q.finish(batch)
			sizes = append(sizes, len(batch.writes))
		}
		return sizes
	}
	var many []*Write
	for i := range maxBatchRows + 1 {
		many = append(many, write(fmt.Sprint(i), 1))
	}
	require.Equal(t, []int{maxBatchRows, 1}, sizes(many...))
	require.Equal(t, []int{2, 1}, sizes(write("a", 1), write("a", 1), write("b", 1)), "one write per ID")
	require.Equal(t, []int{1, 1, 2}, sizes(write("a", 1), write("b", maxBatchBytes+1), write("c", 1), write("d", 1)))
}

// Every write is committed once and answered, and no ID is in two commits at a time.
func TestLanesShareTheWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy sync.Map
		var committed, running, overlaps atomic.Int32
		q := newQueue(Pace{Lanes: 2, Worth: 16, Direct: true}, func(_ context.Context, batch *Batch) {
			if running.Add(1) > 1 {
				overlaps.Add(1)
			}
			defer running.Add(-1)
			for _, w := range batch.writes {
				_, twice := busy.LoadOrStore(w.ID, true)
				assert.False(t, twice)
				defer busy.Delete(w.ID)
			}
			time.Sleep(time.Millisecond)
			committed.Add(int32(len(batch.writes)))
		})
		var callers sync.WaitGroup
		for i := range 200 {
			callers.Go(func() {
				for range 1 + i%7 {
					assert.NoError(t, q.do(t.Context(), &Write{Summary: keystore.Summary{ID: fmt.Sprint(i % 150)}}))
				}
			})
		}
		callers.Wait()
		q.close()
		q.close()
		assert.EqualValues(t, 794, committed.Load())
		assert.Positive(t, overlaps.Load())
		assert.ErrorIs(t, q.do(t.Context(), &Write{}), errClosed)
	})
}

func TestWriteOfACallerThatLeftIsNotWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wanted := -1
		q := newQueue(Pace{Lanes: 1}, func(_ context.Context, batch *Batch) {
			time.Sleep(time.Minute) // for a connection
			wanted = len(batch.Wanted())
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, q.do(ctx, &Write{}), context.DeadlineExceeded)
		q.close()
		assert.Zero(t, wanted)
	})
}

func TestBatchTakesInLateWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var commits [][]string
		q := newQueue(Pace{Lanes: 1}, func(_ context.Context, batch *Batch) {
			var ids []string
			for writes := batch.Wanted(); len(writes) > 0; writes = batch.Grow() {
				for _, w := range writes {
					ids = append(ids, w.ID)
				}
				time.Sleep(3 * time.Millisecond)
			}
			commits = append(commits, ids)
		})
		var callers sync.WaitGroup
		for _, id := range []string{"a", "a", "b"} {
			callers.Go(func() { assert.NoError(t, q.do(t.Context(), &Write{Summary: keystore.Summary{ID: id}})) })
			time.Sleep(time.Millisecond)
		}
		callers.Wait()
		q.close()
		assert.Equal(t, [][]string{{"a", "b"}, {"a"}}, commits)
	})
}

// A caller starts watching its context late, but never late for its deadline.
func TestCallerLeavesASlowCommit(t *testing.T) {
	for name, tc := range map[string]struct{ deadline, cancel, latest time.Duration }{
		"near deadline": {patience / 4, time.Hour, patience / 4},
		"far deadline":  {patience + 1, time.Hour, patience + 1},
		"early cancel":  {time.Hour, 1, patience},
		"late cancel":   {time.Hour, time.Second, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := newQueue(Pace{Lanes: 1}, func(context.Context, *Batch) { time.Sleep(time.Minute) })
				var callers sync.WaitGroup
				for i := range 3 { // one in the commit, one behind it, and one after the first alarm
					callers.Go(func() {
						start := time.Now()
						ctx, cancel := context.WithTimeout(t.Context(), tc.deadline)
						defer time.AfterFunc(tc.cancel, cancel).Stop()
						err := q.do(ctx, &Write{Summary: keystore.Summary{ID: fmt.Sprint(i)}})
						assert.Error(t, err)
						assert.Equal(t, ctx.Err(), err)
						assert.LessOrEqual(t, time.Since(start), tc.latest)
					})
					time.Sleep(patience * 2 / 3)
				}
				callers.Wait()
				q.close()
			})
		})
	}
}

func TestReadsOfOneIDShareABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		q := newQueue(Pace{Lanes: 1, reads: true}, func(_ context.Context, batch *Batch) {
			sizes = append(sizes, len(batch.writes))
			time.Sleep(time.Millisecond)
		})
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() { assert.NoError(t, q.do(t.Context(), &Write{Summary: keystore.Summary{ID: "same"}})) })
			synctest.Wait()
		}
		callers.Wait()
		q.close()
		assert.Equal(t, []int{1, 49}, sizes, "and none joins a query that has started")
	})
}

func TestSilentCommitDoesNotHoldUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(Pace{Lanes: 2, Worth: 8, Direct: true}, func(_ context.Context, batch *Batch) {
			if batch.writes[0].ID == "silent" {
				time.Sleep(BatchTimeout)
			}
		})
		go func() { assert.NoError(t, q.do(t.Context(), &Write{Summary: keystore.Summary{ID: "silent"}})) }()
		synctest.Wait()
		for range 3 {
			start := time.Now()
			require.NoError(t, q.do(t.Context(), &Write{Summary: keystore.Summary{ID: "other"}}))
			assert.LessOrEqual(t, time.Since(start), patience)
		}
		q.close()
	})
}

// A commit may still be reading the write of a caller that left.
func TestAbandonedWriteIsNotReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		codec, err := keystore.NewCodec(strings.Repeat("s", keystore.MinSecretLength))
		require.NoError(t, err)
		var committed []string
		s := &Store{db: freeDatabase{}, codec: codec}
		s.main = newQueue(Pace{Lanes: 1}, func(_ context.Context, batch *Batch) {
			time.Sleep(time.Minute)
			for _, w := range batch.writes {
				r, err := codec.Open(w.ID, w.Sealed)
				assert.NoError(t, err)
				committed = append(committed, r.ID)
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, s.Save(ctx, keystore.Record{ID: "left"}), context.DeadlineExceeded)
		require.NoError(t, s.Save(t.Context(), keystore.Record{ID: "next"}))
		require.NoError(t, s.Save(t.Context(), keystore.Record{ID: "last"}))
		s.main.close()
		assert.Equal(t, []string{"left", "next", "last"}, committed)
	})
}

type freeDatabase struct{ Database }

func (freeDatabase) Held(string) bool { return false }
