package otelsaferetry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/otelsaferetry"
	"github.com/saferetry/saferetry/sandbox"
)

func TestMetricsCountOutcomesAttemptsAndReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		payments := r.payments()
		pay := func(id string, faults ...sandbox.Fault) error {
			r.vellus.Script(faults...)
			_, err := payments.Create(t.Context(), id, payment)
			return err
		}
		for i := range 20 {
			require.NoError(t, pay(fmt.Sprint("order-", i), sandbox.Slow(time.Second)))
		}
		require.NoError(t, pay("order-0"))
		require.NoError(t, pay("lost", sandbox.ResetAfter()))
		require.ErrorIs(t, pay("declined", sandbox.Decline()), saferetry.ErrFailed)
		require.ErrorIs(t, pay("crashed", sandbox.CrashAfter()), saferetry.ErrUnknown)
		_, err := payments.Resolve(t.Context(), "crashed", saferetry.Resolution{Finding: saferetry.Happened, Note: "support says so"})
		require.NoError(t, err)

		call := func(outcome string) string { return "POST," + outcome + ",vellus,false,POST /v2/payment" }
		attempt := func(verdict string) string { return "POST,vellus,false,POST /v2/payment," + verdict }
		assert.Equal(t, map[string]float64{call("succeeded"): 22, call("failed"): 1, call("unknown"): 1}, r.series("saferetry.calls"))
		assert.Equal(t, map[string]float64{call("succeeded"): 2}, r.series("saferetry.replays"))
		assert.Equal(t, map[string]float64{attempt("done"): 21, attempt("unclear"): 2, attempt("refused"): 1, attempt("cannot tell"): 1}, r.series("saferetry.attempts"))
		assert.Equal(t, map[string]float64{"vellus,succeeded": 1}, r.series("saferetry.resolutions"))
		assert.InDelta(t, 20, r.series("saferetry.attempt.duration")[attempt("done")], 0.001)
		assert.Greater(t, r.series("saferetry.call.duration")[call("succeeded")], 20.0, "waits count")
	})
}

func TestRecoveryIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		payments := r.payments()
		_, err := payments.Prepare(t.Context(), r.store, "order-42/charge", payment)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var told int
		require.NoError(t, payments.Recover(ctx, func(context.Context, keystore.Record) error {
			if told++; told == 1 {
				return errors.New("the orders table is locked")
			}
			return nil
		}))
		assert.Equal(t, map[string]float64{"POST,succeeded,vellus,true,POST /v2/payment": 1}, r.series("saferetry.calls"))
		assert.Equal(t, map[string]float64{"vellus": 1}, r.series("saferetry.troubles"))
		assert.Equal(t, "true", attrs(r.named(callSpan)[0].Attributes())["saferetry.recovering"])
	})
}

func TestOpenOperationsAgeAndReturnToZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		registration, err := otelsaferetry.ObserveStore(r.store, r.otel)
		require.NoError(t, err)
		payments, ids := r.payments(), []string{"order-1", "order-2"}
		for _, id := range ids {
			_, err := payments.Prepare(t.Context(), r.store, id, payment)
			require.NoError(t, err)
			time.Sleep(time.Minute)
		}
		prepared := func(v float64) map[string]float64 {
			return map[string]float64{"vellus,prepared": v, "vellus,pending": 0, "vellus,unknown": 0}
		}
		assert.Equal(t, prepared(2), r.series("saferetry.open.operations"))
		assert.Equal(t, prepared(120), r.series("saferetry.open.age"))

		for _, id := range ids {
			_, err := payments.Resume(t.Context(), id)
			require.NoError(t, err)
		}
		assert.Equal(t, prepared(0), r.series("saferetry.open.operations"))
		assert.Equal(t, prepared(0), r.series("saferetry.open.age"))

		require.NoError(t, registration.Unregister())
		assert.Empty(t, r.series("saferetry.open.age"))
	})
}

type brokenStore struct{ keystore.Catalog }

func (brokenStore) Count(context.Context, ...keystore.State) ([]keystore.Tally, error) {
	return nil, errors.New("the database is down")
}

func TestAStoreThatFailsIsNotReportedAsEmpty(t *testing.T) {
	r := newRig(t)
	_, err := otelsaferetry.ObserveStore(brokenStore{}, r.otel)
	require.NoError(t, err)
	var all metricdata.ResourceMetrics
	require.ErrorContains(t, r.reader.Collect(t.Context(), &all), "the database is down")
	assert.Empty(t, all.ScopeMetrics)

	_, err = otelsaferetry.ObserveStore(nil, r.otel)
	assert.ErrorContains(t, err, "the store is nil")
}
