package saferetry_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func (r *recRig) resolve(id string, f saferetry.Finding) error {
	_, err := r.client().Resolve(r.Context(), id, saferetry.Resolution{Finding: f, By: "on-call", Note: "asked support"})
	return err
}

func TestResolveHappened(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.abandon("op", sandbox.ResetAfter())
		record, err := saferetry.Resolve(r.Context(), r.store, "op",
			saferetry.Resolution{Finding: saferetry.Happened, Resource: []byte(`{"id":"a1"}`), By: "on-call", Note: "in the panel"})
		require.NoError(r, err)
		assert.Equal(r, keystore.Entry{At: time.Now().UTC(), Verdict: "happened", By: "on-call", Note: "in the panel"}, record.History[1])

		booked, err := r.book("op")
		require.NoError(r, err)
		assert.True(r, booked.Resolved)
		assert.JSONEq(r, `{"id":"a1"}`, string(booked.Body))

		time.Sleep(time.Hour)
		require.ErrorContains(r, r.resolve("op", saferetry.DidNotHappen), "never undone")
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Succeeded), r.heard["op"])
		r.assertCounts(1, 1)
	})
}

func TestResolveDidNotWaitsForAttemptsAndRetiresTheKey(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.abandon("op", sandbox.ResetBefore())
		oldKey := r.record("op").Key
		time.Sleep(2*time.Minute - time.Second)
		require.ErrorIs(r, r.resolve("op", saferetry.DidNotHappen), saferetry.ErrTooSoon)
		time.Sleep(time.Second)
		require.NoError(r, r.resolve("op", saferetry.DidNotHappen))

		_, err := r.client().Resume(r.Context(), "op")
		require.ErrorIs(r, err, saferetry.ErrFailed)
		booked, err := r.book("op")
		require.NoError(r, err)
		assert.NotEqual(r, oldKey, booked.Key)
		r.assertCounts(2, 1)
	})
}

func TestResolveDidNotIsRefusedWhileTheProviderIsAtWork(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.abandon("op", sandbox.Slow(10*time.Minute))
		time.Sleep(100 * time.Second)
		r.abandon("op", sandbox.Pass()) // in progress
		time.Sleep(time.Minute)
		require.ErrorIs(r, r.resolve("op", saferetry.DidNotHappen), saferetry.ErrTooSoon)
	})
}

func TestResolveDidNotIsRefusedUnderALease(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.fake.Script(sandbox.RateLimit(time.Minute))
		go func() {
			time.Sleep(50 * time.Second)
			assert.ErrorIs(r, r.resolve("op", saferetry.DidNotHappen), saferetry.ErrTooSoon)
		}()
		_, err := r.book("op")
		require.NoError(r, err)
	})
}

func TestResolveDidNotCancelsPreparedAndReopensRejected(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.prepare("prepared")
		require.NoError(r, r.resolve("prepared", saferetry.DidNotHappen))
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Failed), r.heard["prepared"])
		r.assertCounts(0, 0)

		r.fake.Script(sandbox.Decline())
		for range 2 {
			_, err := r.book("rejected")
			require.ErrorIs(r, err, saferetry.ErrFailed)
		}
		require.NoError(r, r.resolve("rejected", saferetry.DidNotHappen))
		_, err := r.book("rejected")
		require.NoError(r, err)
		r.assertCounts(2, 1)
	})
}

func TestResolveRefusesBadInput(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.prepare("op")
		require.ErrorIs(r, r.resolve("op", saferetry.CannotTell), saferetry.ErrInvalid)
		_, err := saferetry.Resolve(r.Context(), r.store, "op", saferetry.Resolution{Finding: saferetry.Happened, Note: " "})
		require.ErrorContains(r, err, "needs a note")
		_, err = saferetry.Resolve(r.Context(), r.store, "po", saferetry.Resolution{Finding: saferetry.Happened, Note: "typo"})
		require.ErrorIs(r, err, keystore.ErrNotFound)
		r.config.Account = "another tenant"
		require.ErrorIs(r, r.resolve("op", saferetry.Happened), saferetry.ErrMismatch)
		assert.Equal(r, keystore.Prepared, r.record("op").State)
	})
}

func recFinds(f saferetry.Finding) saferetry.Reconciler {
	return func(context.Context, keystore.Record) (saferetry.Resolution, error) {
		return saferetry.Resolution{Finding: f}, nil
	}
}

func TestReconcilerSettlesAnUnknownResult(t *testing.T) {
	for finding, want := range map[saferetry.Finding]error{
		saferetry.Happened: nil, saferetry.DidNotHappen: saferetry.ErrFailed, saferetry.CannotTell: saferetry.ErrUnknown,
	} {
		t.Run(string(finding), func(t *testing.T) {
			recRun(t, func(r *recRig) {
				r.config.Reconciler = func(ctx context.Context, record keystore.Record) (saferetry.Resolution, error) {
					assert.JSONEq(r, `{"order":"op"}`, string(record.Request.Body))
					return recFinds(finding)(ctx, record)
				}
				r.fake.Script(sandbox.CrashAfter())
				_, err := r.book("op")
				require.ErrorIs(r, err, want)
				assert.Len(r, r.fake.Ledger(), 1)
				assert.Zero(r, r.record("op").Due, "nothing is left for recovery")
			})
		})
	}
}

func TestReconcilersAbsentDoesNotCountForVellus(t *testing.T) {
	recRun(t, func(r *recRig) {
		vellus := sandbox.NewVellus()
		vellus.Script(sandbox.CrashAfter())
		r.config.Base, r.config.Reconciler = vellus.Transport(), recFinds(saferetry.DidNotHappen)
		payments, err := saferetry.NewPayments(r.config)
		require.NoError(r, err)
		for range 2 {
			_, err = payments.Create(r.Context(), "op", saferetry.PaymentParams{Amount: 1590, SellerID: "s", BuyerID: "b"})
			require.ErrorIs(r, err, saferetry.ErrUnknown)
			time.Sleep(time.Hour)
		}
		assert.Len(r, vellus.Ledger(), 1)
	})
}

func TestRecoverAsksAFailingReconcilerAgain(t *testing.T) {
	recRun(t, func(r *recRig) {
		mended := time.Now().Add(10 * time.Minute)
		r.config.Reconciler = func(ctx context.Context, record keystore.Record) (saferetry.Resolution, error) {
			if time.Now().Before(mended) {
				return saferetry.Resolution{}, errors.New("the listing is down")
			}
			return recFinds(saferetry.Happened)(ctx, record)
		}
		r.prepare("op")
		r.fake.Script(sandbox.CrashAfter())
		r.recoverFor(20*time.Minute, 2, r.hear)
		assert.Equal(r, recStates(keystore.Unknown, keystore.Succeeded), r.heard["op"])
		assert.Len(r, r.fake.Ledger(), 1)
	})
}

func TestPurgedSuccessStillCannotActAgain(t *testing.T) {
	recRun(t, func(r *recRig) {
		first, err := r.book("op")
		require.NoError(r, err)
		time.Sleep(30 * 24 * time.Hour)
		purged, err := keystore.Purge(r.Context(), r.store, keystore.PurgeOptions{Before: time.Now()})
		require.NoError(r, err)
		require.Equal(r, 1, purged.Tombstoned)

		again, err := r.book("op")
		require.NoError(r, err)
		assert.True(r, again.Purged)
		assert.Equal(r, first.ID, again.ID)
		resumed, err := r.client().Resume(r.Context(), "op")
		require.NoError(r, err)
		require.ErrorContains(r, resumed.Decode(new(struct{})), "purged")
		_, err = r.client().Create(r.Context(), "op", recParams("another"))
		require.ErrorIs(r, err, saferetry.ErrMismatch)
		r.assertCounts(1, 1)
	})
}

func TestPurgeKeepsAFailureWhileTheProviderKnowsItsKey(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.fake.Script(sandbox.Decline())
		_, err := r.book("op")
		require.ErrorIs(r, err, saferetry.ErrFailed)
		for deleted, after := range []time.Duration{24 * time.Hour, 2 * time.Hour} {
			time.Sleep(after)
			purged, err := keystore.Purge(r.Context(), r.store, keystore.PurgeOptions{Before: time.Now()})
			require.NoError(r, err)
			assert.Equal(r, deleted, purged.Deleted)
		}
	})
}

func TestRevisionGrowsAcrossAPurge(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.prepare("op")
		require.NoError(r, r.resolve("op", saferetry.DidNotHappen))
		r.recoverFor(time.Minute, 1, r.hear)
		failed := r.record("op")
		_, err := keystore.Purge(r.Context(), r.store, keystore.PurgeOptions{Before: time.Now()})
		require.NoError(r, err)
		again := r.prepare("op")
		require.Less(r, again.Version, failed.Version)
		assert.Greater(r, again.Revision(), failed.Revision())
	})
}
