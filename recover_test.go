package saferetry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

// recRig is a Pega Vez client, its fake and its store, in a synctest bubble.
type recRig struct {
	*testing.T
	fake   *sandbox.Provider
	store  *keystore.Memory
	config saferetry.Config

	mu    sync.Mutex
	heard map[string][]keystore.State
}

func recRun(t *testing.T, test func(*recRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &recRig{T: t, fake: sandbox.NewPegaVez(), store: keystore.NewMemory(), heard: map[string][]keystore.State{}}
		t.Cleanup(r.fake.Close)
		r.config = saferetry.Config{BaseURL: sandbox.URL, Store: r.store, Base: r.fake.Transport(), Credential: saferetry.Static("token")}
		test(r)
	})
}

func (r *recRig) client() *saferetry.Appointments {
	c, err := saferetry.NewAppointments(r.config)
	require.NoError(r, err)
	return c
}

func recParams(id string) saferetry.AppointmentParams {
	return saferetry.AppointmentParams{SalonID: "s1", Extra: saferetry.Fields{"order": id}}
}

func (r *recRig) prepare(id string) keystore.Record {
	record, err := r.client().Prepare(r.Context(), r.store, id, recParams(id))
	require.NoError(r, err)
	return record
}

func (r *recRig) book(id string) (*saferetry.Resource, error) {
	return r.client().Create(r.Context(), id, recParams(id))
}

// abandon leaves an operation Pending, after one attempt that meets the fault.
func (r *recRig) abandon(id string, fault sandbox.Fault) {
	config := r.config
	defer func() { r.config = config }()
	r.config.Retry.MaxAttempts = 1
	r.fake.Script(fault)
	_, err := r.book(id)
	require.ErrorIs(r, err, saferetry.ErrPending)
}

func (r *recRig) hear(_ context.Context, record keystore.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard[record.ID] = append(r.heard[record.ID], record.State)
	return nil
}

// recoverFor runs that many machines for a while, and stops them.
func (r *recRig) recoverFor(d time.Duration, machines int, handle func(context.Context, keystore.Record) error) {
	ctx, cancel := context.WithTimeout(r.Context(), d)
	defer cancel()
	var wg sync.WaitGroup
	for range machines {
		c := r.client()
		wg.Go(func() { assert.NoError(r, c.Recover(ctx, handle)) })
	}
	wg.Wait()
}

func (r *recRig) record(id string) keystore.Record {
	record, err := r.store.Load(r.Context(), id)
	require.NoError(r, err)
	return record
}

func (r *recRig) assertCounts(requests, effects int) {
	r.Helper()
	gotRequests, gotEffects := r.fake.Counts()
	assert.Equal(r, requests, gotRequests, "requests")
	assert.Equal(r, effects, gotEffects, "effects")
}

func recStates(states ...keystore.State) []keystore.State { return states }

func TestRecoverSharesWorkWithoutDoubleSends(t *testing.T) {
	recRun(t, func(r *recRig) {
		for i := range 600 {
			r.prepare(fmt.Sprint("op-", i))
		}
		r.fake.Inject(func(sandbox.Request) sandbox.Fault { return sandbox.Slow(100 * time.Millisecond) })
		r.recoverFor(time.Minute, 3, r.hear)
		r.assertCounts(600, 600)
		require.Len(r, r.heard, 600)
		for id, states := range r.heard {
			assert.Equal(r, recStates(keystore.Succeeded), states, id)
		}
	})
}

func TestRecoverKeepsToItsWorkers(t *testing.T) {
	recRun(t, func(r *recRig) {
		for i := range 20 {
			r.prepare(fmt.Sprint("op-", i))
		}
		r.config.Recovery.Workers = 3
		r.fake.Inject(func(sandbox.Request) sandbox.Fault { return sandbox.StallBefore() })
		r.recoverFor(10*time.Second, 1, r.hear)
		r.assertCounts(3, 0)
		for _, sent := range r.fake.Requests() {
			assert.Zero(r, r.record(sent.Field("order")).LeaseUntil, "a clean stop gives its leases back")
		}
	})
}

func TestRecoverFinishesWhatACallLeftPending(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.abandon("lost answer", sandbox.ResetAfter())
		r.abandon("lost request", sandbox.ResetBefore())
		r.abandon("crashed", sandbox.CrashAfter())
		_, err := r.book("smooth")
		require.NoError(r, err)

		r.recoverFor(10*time.Minute, 1, r.hear)
		assert.Equal(r, map[string][]keystore.State{
			"lost answer": {keystore.Succeeded}, "lost request": {keystore.Succeeded}, "crashed": {keystore.Unknown},
		}, r.heard)
		assert.Len(r, r.fake.Ledger(), 4)
	})
}

func TestRecoverLeavesOthersOperationsAlone(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.config.Account = "another tenant"
		r.prepare("theirs")
		r.config.Account, r.config.Retry.MaxAttempts = "", 1
		r.fake.Script(sandbox.ResetBefore())
		req, err := http.NewRequestWithContext(r.Context(), http.MethodPost, sandbox.URL+"/api/salons/s1/appointments", strings.NewReader("{}"))
		require.NoError(r, err)
		_, err = r.client().Transport().RoundTrip(req) //nolint:bodyclose // it fails
		require.ErrorIs(r, err, saferetry.ErrUnknown, "no ID and no key")

		r.recoverFor(time.Hour, 1, r.hear)
		r.assertCounts(1, 0)
		assert.Empty(r, r.heard)
	})
}

func TestRecoverPausesGrowUntilTheKeyExpires(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.abandon("op", sandbox.Unavailable())
		r.fake.Inject(func(sandbox.Request) sandbox.Fault { return sandbox.Unavailable() })
		r.recoverFor(10*time.Minute, 2, r.hear)
		assert.InDelta(r, 10, len(r.fake.Requests()), 3)

		time.Sleep(23 * time.Hour)
		before := len(r.fake.Requests())
		r.recoverFor(time.Minute, 1, r.hear)
		r.assertCounts(before, 0)
		assert.Equal(r, recStates(keystore.Unknown), r.heard["op"])
		assert.Equal(r, keystore.KeyExpired, r.record("op").Reason)
	})
}

// recDamaged cannot read the operations whose IDs start with "damaged".
type recDamaged struct{ *keystore.Memory }

func (s recDamaged) Load(ctx context.Context, id string) (keystore.Record, error) {
	if strings.HasPrefix(id, "damaged") {
		return keystore.Record{}, keystore.ErrDamaged
	}
	return s.Memory.Load(ctx, id)
}

func TestRecoverIsNotHeldUpByBadRecordsOrHandlers(t *testing.T) {
	recRun(t, func(r *recRig) {
		for i := range 300 {
			r.prepare(fmt.Sprint("damaged-", i))
		}
		for _, id := range []string{"fails", "panics", "hangs", "fine"} {
			r.prepare(id)
		}
		var troubles atomic.Int32
		r.config.Store = recDamaged{r.store}
		r.config.Hook = func(ctx context.Context, e saferetry.Event) context.Context {
			if e.Kind == saferetry.Trouble && e.ID == "damaged-0" {
				troubles.Add(1)
			}
			return ctx
		}
		mended := time.Now().Add(30 * time.Second)
		r.recoverFor(5*time.Minute, 1, func(ctx context.Context, record keystore.Record) error {
			switch broken := time.Now().Before(mended); {
			case record.ID == "fine":
				assert.True(r, broken, "it did not have to wait for the others")
			case broken && record.ID == "fails":
				return errors.New("the orders table is locked")
			case broken && record.ID == "panics":
				panic("nil map")
			case broken:
				<-ctx.Done()
				return ctx.Err()
			}
			return r.hear(ctx, record)
		})
		r.assertCounts(4, 4)
		for _, id := range []string{"fails", "panics", "hangs", "fine"} {
			assert.Equal(r, recStates(keystore.Succeeded), r.heard[id], id)
		}
		assert.InDelta(r, 9, troubles.Load(), 3, "a damaged record is reported, with growing pauses")
	})
}

func TestRecoverTellsOfOneOperationInOrder(t *testing.T) {
	for name, tryAgain := range map[string]func(*recRig){
		"by a call": func(r *recRig) {
			_, err := r.book("op")
			assert.NoError(r, err)
		},
		"by the other machine": func(r *recRig) { r.prepare("op") },
	} {
		t.Run(name, func(t *testing.T) {
			recRun(t, func(r *recRig) {
				r.prepare("op")
				r.fake.Script(sandbox.Gateway(http.StatusNotFound, nil, ""))
				r.recoverFor(5*time.Minute, 2, func(ctx context.Context, record keystore.Record) error {
					if record.State == keystore.Failed {
						tryAgain(r) // while this handler is slow
						time.Sleep(20 * time.Second)
					}
					return r.hear(ctx, record)
				})
				assert.Equal(r, recStates(keystore.Failed, keystore.Succeeded), r.heard["op"])
				r.assertCounts(2, 1)
			})
		})
	}
}

func TestRecoverTakesTheHandlersTurnAsItSettles(t *testing.T) {
	recRun(t, func(r *recRig) {
		prepared := r.prepare("op")
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Succeeded), r.heard["op"])
		assert.Equal(r, prepared.Version+3, r.record("op").Version, "claimed, settled and held, delivered")
	})
}

// The resolution has the version that the settling write would have had, but not its turn.
func TestRecoverTakesNoTurnWithAWriteThatLost(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.prepare("op")
		r.fake.Script(sandbox.Gateway(http.StatusNotFound, nil, ""))
		r.config.Hook = func(ctx context.Context, e saferetry.Event) context.Context {
			assert.NotEqual(r, saferetry.Trouble, e.Kind, e.Err)
			if e.Kind == saferetry.AttemptEnded {
				_, err := saferetry.Resolve(ctx, r.store, "op", saferetry.Resolution{Finding: saferetry.Happened, Note: "seen"})
				assert.NoError(r, err)
			}
			return ctx
		}
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Succeeded), r.heard["op"])
	})
}

func TestRecoverTellsOfASecondOutcomeThatLooksLikeTheFirst(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.config.Recovery.SendWithin = time.Second
		r.prepare("op")
		var again sync.Once
		r.recoverFor(5*time.Minute, 1, func(ctx context.Context, record keystore.Record) error {
			again.Do(func() { // while the handler runs, it is prepared again and expires again
				r.prepare("op")
				time.Sleep(5 * time.Second)
				_, err := r.book("op")
				assert.ErrorIs(r, err, saferetry.ErrFailed)
			})
			return r.hear(ctx, record)
		})
		assert.Equal(r, recStates(keystore.Failed, keystore.Failed), r.heard["op"])
	})
}

func TestRecoverDoesNotFloodAFailingCredentialSource(t *testing.T) {
	recRun(t, func(r *recRig) {
		for i := range 1000 {
			r.prepare(fmt.Sprint("op-", i))
		}
		var asked atomic.Int32
		mended := time.Now().Add(5 * time.Second)
		r.config.Credential = func(context.Context) (string, error) {
			if time.Now().After(mended) {
				return "token", nil
			}
			asked.Add(1)
			time.Sleep(10 * time.Millisecond)
			return "", errors.New("the vault is sealed")
		}
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Less(r, asked.Load(), int32(200))
		r.assertCounts(1000, 1000)
	})
}

func TestRecoverSaysWhatItLacks(t *testing.T) {
	recRun(t, func(r *recRig) {
		assert.ErrorContains(r, r.client().Recover(r.Context(), nil), "handler")
		r.config.Credential = nil
		assert.ErrorContains(r, r.client().Recover(r.Context(), r.hear), "Config.Credential")
		r.config.Store = struct{ keystore.Store }{r.store}
		assert.ErrorContains(r, r.client().Recover(r.Context(), r.hear), "keystore.Catalog")
	})
}
