package sqlstore

import (
	"context"
	"fmt"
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
		for q := (&queue{waiting: waiting, running: 1, ids: map[string]bool{}}); len(q.waiting) > 0; {
			batch := q.take(nil)
			q.finish(batch)
			sizes = append(sizes, len(batch))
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
		q := newQueue(Pace{Lanes: 2, Direct: true}, func(_ context.Context, batch []*Write) {
			if running.Add(1) > 1 {
				overlaps.Add(1)
			}
			defer running.Add(-1)
			for _, w := range batch {
				_, twice := busy.LoadOrStore(w.ID, true)
				assert.False(t, twice)
				defer busy.Delete(w.ID)
			}
			time.Sleep(time.Millisecond)
			committed.Add(int32(len(batch)))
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
		q := newQueue(Pace{Lanes: 1}, func(_ context.Context, batch []*Write) {
			time.Sleep(time.Minute) // for a connection
			wanted = len(Wanted(batch))
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, q.do(ctx, &Write{}), context.DeadlineExceeded)
		q.close()
		assert.Zero(t, wanted)
	})
}
