package saferetry_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestRacingCallersShareOneSendAndOneOutcome(t *testing.T) {
	for name, tc := range map[string]struct {
		faults  []sandbox.Fault
		want    telling
		effects int
	}{
		"success":         {[]sandbox.Fault{sandbox.Slow(10 * time.Second)}, toldSuccess, 1},
		"rejection":       {[]sandbox.Fault{sandbox.Slow(10 * time.Second).With(sandbox.Decline())}, toldNo, 0},
		"through retries": {[]sandbox.Fault{sandbox.StallAfter(), sandbox.RateLimit(time.Minute), sandbox.Pass()}, toldSuccess, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onEachProvider(t, func(t *testing.T, r *rig) {
				r.fake.Script(tc.faults...)
				var calls []<-chan told
				for range 4 {
					process := r.with()
					calls = append(calls, inBackground(process.pay), inBackground(process.pay))
				}
				bodies := map[string]bool{}
				for _, call := range calls {
					got := <-call
					r.expect(got, tc.want, tc.effects)
					require.Equal(t, []string{got.info.Key}, r.keys())
					bodies[got.body] = true
				}
				require.Len(t, bodies, 1)
				require.Equal(t, len(tc.faults), r.sent())
			})
		})
	}
}

func TestWaitingCallerOutOfTimeIsToldPending(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.Slow(10 * time.Second))
		sender := inBackground(r.pay)
		synctest.Wait()
		start := time.Now()
		got := r.do(r.within(2*time.Second, r.order(orderID, 100)))
		require.Less(t, time.Since(start), 2*time.Second)
		r.expect(got, toldPending, 1)
		r.expect(<-sender, toldSuccess, 1)
		require.Equal(t, 1, r.sent())
	})
}

func TestEachAttemptIsDurableFirstAndInsideItsLease(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.store.beforeSave = func(context.Context, int, keystore.Record) error {
			time.Sleep(2 * time.Second)
			return nil
		}
		start, attempts := time.Now(), 0
		watched := r.with(via(tripFunc(func(req *http.Request) (*http.Response, error) {
			attempts++
			stored := r.stored()
			assert.Equal(t, keystore.Pending, stored.State)
			assert.Equal(t, req.Header.Get(keyHeader), stored.Key)
			assert.Equal(t, r.body(100), string(stored.Request.Body))
			assert.WithinDuration(t, start, stored.FirstSent, 0)
			deadline, _ := req.Context().Deadline()
			assert.Equal(t, attemptTimeout-2*time.Second, time.Until(deadline), "the deadline is fixed before the write")
			assert.True(t, deadline.Before(stored.LeaseUntil))
			return r.fake.Transport().RoundTrip(req)
		})))
		r.fake.Script(sandbox.StallBefore(), sandbox.ResetAfter())
		r.expect(watched.pay(), toldSuccess, 1)
		require.Equal(t, 3, attempts)
	})
}

// frozenSender starts a call whose process stands still from its first answer until thaw.
func (r *rig) frozenSender() (thaw func() told) {
	thawed := make(chan struct{})
	call := inBackground(r.with(func(c *saferetry.Config) {
		c.Hook = func(ctx context.Context, e saferetry.Event) context.Context {
			if e.Kind == saferetry.AttemptEnded {
				<-thawed
			}
			return ctx
		}
	}).pay)
	synctest.Wait()
	return func() told {
		close(thawed)
		return <-call
	}
}

func TestCallerTakesOverWhenTheLeaseEnds(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		thaw := r.frozenSender()
		leaseEnd := r.stored().LeaseUntil
		got := r.pay()
		r.expect(thaw(), toldSuccess, 1)
		r.expect(got, toldSuccess, 1)
		require.Equal(t, 2, r.sent())
		require.WithinRange(t, r.fake.Requests()[1].Time, leaseEnd, leaseEnd.Add(2*time.Second))
	})
}

func TestTakeoverIsInDoubt(t *testing.T) {
	bubble(t, onXfin, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.Pass(), page(401))
		thaw := r.frozenSender()
		got := r.pay()
		r.expect(thaw(), toldSuccess, 1)
		r.expect(got, toldPending, 1)
	})
}

func TestSenderThatLostItsLeaseDropsItsFailure(t *testing.T) {
	for _, fault := range []sandbox.Fault{sandbox.Decline(), page(401), sandbox.RateLimit(time.Hour), sandbox.Unavailable()} {
		subBubble(t, fault.String()+"/other succeeded", onXfin, func(t *testing.T, r *rig) {
			r.fake.Script(fault)
			thaw := r.frozenSender()
			got := r.pay()
			r.expect(thaw(), toldSuccess, 1)
			r.expect(got, toldSuccess, 1)
			require.Equal(t, keystore.Succeeded, r.stored().State)
			require.Equal(t, 2, r.sent())
		})
		subBubble(t, fault.String()+"/other lost its answer", onXfin, func(_ *testing.T, r *rig) {
			r.fake.Script(fault)
			thaw := r.frozenSender()
			r.loseAnswer()
			if fault.String() == sandbox.RateLimit(time.Hour).String() {
				r.expect(thaw(), toldPending, 1) // it was told to wait for an hour, and does
				return
			}
			r.expect(thaw(), toldSuccess, 1)
		})
	}
}

func TestSenderThatLostItsLeaseKeepsItsSuccess(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		thaw := r.frozenSender()
		got := r.with(token("rotated")).pay()
		r.expect(thaw(), toldSuccess, 1)
		r.expect(got, toldUnknown, 1)
		require.Equal(t, keystore.Succeeded, r.stored().State)
		r.expect(r.pay(), toldSuccess, 1)
		require.Equal(t, 1, r.sent())
	})
}

func TestReloadComparesTheRequestAgain(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.Unavailable(), sandbox.Decline())
		thaw := r.frozenSender()
		time.Sleep(time.Minute)
		rejected, corrected := r.pay(), r.payChanged()
		got := thaw()
		r.expect(rejected, toldNo, 1)
		r.expect(corrected, toldSuccess, 1)
		r.expect(got, toldNoOutcome, 1)
		require.ErrorIs(t, got.err, saferetry.ErrMismatch)
		require.Equal(t, 3, r.sent())
	})
}
