package saferetry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

var errStoreDown = errors.New("the disk is read-only")

func failSavesFrom(first int) saveHook {
	return func(_ context.Context, n int, _ keystore.Record) error {
		if n >= first {
			return errStoreDown
		}
		return nil
	}
}

func TestSmoothOperationCostsTwoWritesAndNoRead(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.expect(r.pay(), toldSuccess, 1)
		require.EqualValues(t, 2, r.store.saves.Load())
		require.Zero(t, r.store.loads.Load())
	})
}

func TestFailedFirstWriteSendsNothing(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.store.beforeSave = failSavesFrom(1)
		got := r.pay()
		r.expect(got, toldPending, 0)
		require.ErrorIs(t, got.err, errStoreDown)
		require.Zero(t, r.sent())
	})
}

func TestReadOnlyStoreDoesNotDenyAnEarlierSuccess(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.expect(r.pay(), toldSuccess, 1)
		r.store.beforeSave = failSavesFrom(1)
		require.Contains(t, []telling{toldSuccess, toldPending}, r.pay().telling())
		require.Equal(t, 1, r.sent())
	})
}

func TestUnreadableRecordIsNotTakenAsAbsent(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.loseAnswer()
		r.store.loadErr = keystore.ErrDamaged
		got := r.pay()
		r.expect(got, toldPending, 1)
		require.ErrorIs(t, got.err, keystore.ErrDamaged)
		require.Equal(t, 1, r.sent())
	})
}

func TestFailedLastWriteKeepsTheOutcomeTrue(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   sandbox.Fault
		want    telling
		effects int
	}{
		"success":   {sandbox.Pass(), toldSuccess, 1},
		"rejection": {sandbox.Decline(), toldPending, 0},
		"401":       {page(401), toldPending, 0},
		"not sent":  {sandbox.RefuseDial(), toldPending, 0},
		"lost":      {sandbox.ResetAfter(), toldPending, 1},
	} {
		subBubble(t, name, onXfin, func(t *testing.T, r *rig) {
			r.store.beforeSave = failSavesFrom(2)
			r.fake.Script(tc.fault)
			r.expect(r.pay(), tc.want, tc.effects)
			require.Equal(t, 1, r.sent(), "no retry without a renewed lease")

			r.store.beforeSave = nil
			r.expect(r.pay(), toldSuccess, 1)
			require.Len(t, r.keys(), 1)
		})
	}
}

func TestAnySingleWriteMayFailOrLandUnacknowledged(t *testing.T) {
	for write := 1; write <= 6; write++ {
		for _, lands := range []bool{false, true} {
			subBubble(t, fmt.Sprintf("write %d lands %t", write, lands), onXfin, func(t *testing.T, r *rig) {
				r.store.beforeSave = func(ctx context.Context, n int, next keystore.Record) error {
					if n != write {
						return nil
					}
					if lands {
						assert.NoError(t, r.store.Store.Save(ctx, next))
					}
					return errStoreDown
				}
				r.fake.Script(sandbox.RateLimit(time.Second), sandbox.ResetAfter())
				switch got := r.pay(); got.telling() {
				case toldPending:
				case toldSuccess:
					r.expect(got, toldSuccess, 1)
				default: // only the 429 was sent, and that failure must be durable
					r.expect(got, toldNo, 0)
					require.Equal(t, keystore.Failed, r.stored().State)
				}
				r.expect(r.pay(), toldSuccess, 1)
				require.Len(t, r.keys(), 1)
			})
		}
	}
}

func TestLastWriteOutlivesACancelledCaller(t *testing.T) {
	for state, fault := range map[keystore.State]sandbox.Fault{keystore.Succeeded: sandbox.Pass(), keystore.Failed: sandbox.Decline()} {
		subBubble(t, string(state), onXfin, func(t *testing.T, r *rig) {
			ctx, cancel := context.WithCancel(saferetry.WithOperation(t.Context(), orderID))
			defer cancel()
			r.store.beforeSave = func(_ context.Context, n int, _ keystore.Record) error {
				if n == 2 {
					cancel()
				}
				return nil
			}
			r.fake.Script(fault)
			got := r.do(r.order("", 100).WithContext(ctx))
			if state == keystore.Succeeded {
				r.expect(got, toldSuccess, 1)
			} else {
				r.expect(got, toldNo, 0)
			}
			require.Equal(t, state, r.stored().State)
		})
	}
}

func TestSuccessOutwaitsAnOpenTransaction(t *testing.T) {
	for held, want := range map[time.Duration]keystore.State{2 * time.Second: keystore.Succeeded, time.Hour: keystore.Pending} {
		subBubble(t, held.String(), onXfin, func(t *testing.T, r *rig) {
			start := time.Now()
			r.store.beforeSave = func(_ context.Context, n int, _ keystore.Record) error {
				if n > 1 && time.Since(start) < held {
					return keystore.ErrUncommitted
				}
				return nil
			}
			r.expect(r.pay(), toldSuccess, 1)
			require.Equal(t, want, r.stored().State)
			require.LessOrEqual(t, time.Since(start), 11*time.Second)
		})
	}
}

func TestHeldRecordAfterASendIsNotCalledUnsent(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.store.beforeSave = func(_ context.Context, n int, _ keystore.Record) error {
			if n > 1 {
				return keystore.ErrUncommitted
			}
			return nil
		}
		r.fake.Script(sandbox.ResetAfter())
		got := r.pay()
		r.expect(got, toldPending, 1)
		require.ErrorContains(t, got.err, "may have happened")
	})
}

func TestHungStoreDoesNotHoldTheCaller(t *testing.T) {
	for name, tc := range map[string]struct {
		from     int
		deadline time.Duration
		want     telling
		effects  int
		limit    time.Duration
	}{
		"first write":            {1, time.Hour, toldPending, 0, maxElapsed + time.Second},
		"first write, deadline":  {1, 2 * time.Second, toldPending, 0, 2 * time.Second},
		"last write":             {2, time.Hour, toldSuccess, 1, time.Minute},
		"last write, a deadline": {2, 2 * time.Second, toldSuccess, 1, 2 * time.Second},
	} {
		subBubble(t, name, onXfin, func(t *testing.T, r *rig) {
			r.store.beforeSave = func(ctx context.Context, n int, _ keystore.Record) error {
				if n >= tc.from {
					<-ctx.Done()
				}
				return nil
			}
			start := time.Now()
			r.expect(r.do(r.within(tc.deadline, r.order(orderID, 100))), tc.want, tc.effects)
			require.Less(t, time.Since(start), tc.limit)
			time.Sleep(time.Minute) // a write that went on alone must end too
		})
	}
}

func TestWriteThatOutlastsItsAttemptCreatesNoDoubt(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.store.beforeSave = func(_ context.Context, n int, _ keystore.Record) error {
			if n == 1 {
				time.Sleep(2 * attemptTimeout)
			}
			return nil
		}
		r.fake.Script(page(401)) // which is a failure only if nothing went before it
		r.expect(r.pay(), toldNo, 0)
		require.Equal(t, 1, r.sent())
	})
}
