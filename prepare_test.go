package saferetry_test

import (
	"database/sql"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/sqlite"
	"github.com/saferetry/saferetry/sandbox"
)

func TestPrepareThenTheUsualCall(t *testing.T) {
	recRun(t, func(r *recRig) {
		prepared := r.prepare("op")
		assert.Equal(r, keystore.Prepared, prepared.State)
		assert.Equal(r, prepared.Key, r.prepare("op").Key)
		_, err := r.client().Prepare(r.Context(), r.store, "op", recParams("another"))
		require.ErrorIs(r, err, saferetry.ErrMismatch)
		r.assertCounts(0, 0)

		booked, err := r.book("op")
		require.NoError(r, err)
		assert.Equal(r, prepared.Key, booked.Key)
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Succeeded), r.heard["op"], "the handler hears of it all the same")
		r.assertCounts(1, 1)
	})
}

func TestPrepareLeavesAnHTTPRequestReadyToSend(t *testing.T) {
	recRun(t, func(r *recRig) {
		body := io.MultiReader(strings.NewReader(`{"order":"42"}`)) // reads once
		req, err := http.NewRequestWithContext(saferetry.WithOperation(r.Context(), "op"), http.MethodPost, sandbox.URL+"/api/salons/s1/appointments", body)
		require.NoError(r, err)
		req.Header.Set("Idempotency-Key", "order-42")
		transport := r.client().Transport()
		prepared, err := transport.Prepare(r.Context(), r.store, "op", req)
		require.NoError(r, err)
		assert.Equal(r, "order-42", prepared.Key)

		resp, err := transport.RoundTrip(req)
		require.NoError(r, err)
		require.NoError(r, resp.Body.Close())
		r.assertCounts(1, 1)
		assert.Equal(r, "42", r.fake.Ledger()[0].Field("order"))
	})
}

func TestPreparedOperationOutlastsABusyOrLockedProvider(t *testing.T) {
	for _, fault := range []sandbox.Fault{
		sandbox.RefuseDial(), sandbox.RateLimit(time.Second),
		sandbox.Gateway(http.StatusUnauthorized, nil, ""), sandbox.Gateway(http.StatusForbidden, nil, ""),
	} {
		t.Run(fault.String(), func(t *testing.T) {
			recRun(t, func(r *recRig) {
				r.prepare("op")
				r.fake.Inject(func(sandbox.Request) sandbox.Fault { return fault })
				_, err := r.book("op")
				require.ErrorIs(r, err, saferetry.ErrPending)
				assert.Equal(r, keystore.Prepared, r.record("op").State)

				r.fake.Inject(nil)
				r.recoverFor(time.Minute, 1, r.hear)
				assert.Equal(r, recStates(keystore.Succeeded), r.heard["op"])
				assert.Len(r, r.fake.Ledger(), 1)
			})
		})
	}
}

func TestPreparedOperationFailsAfterADayUnsent(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.prepare("op")
		time.Sleep(24 * time.Hour)
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Failed), r.heard["op"])
		assert.Equal(r, keystore.NeverSent, r.record("op").Reason)
		r.assertCounts(0, 0)
	})
}

func TestPrepareOfAnOperationAlreadyDoneStillTellsTheHandler(t *testing.T) {
	recRun(t, func(r *recRig) {
		_, err := r.book("op")
		require.NoError(r, err)
		assert.Equal(r, keystore.Succeeded, r.prepare("op").State)
		r.recoverFor(time.Minute, 1, r.hear)
		assert.Equal(r, recStates(keystore.Succeeded), r.heard["op"])
		r.assertCounts(1, 1)
	})
}

func TestPrepareRefusesWhatItCannotProtect(t *testing.T) {
	recRun(t, func(r *recRig) {
		for id, p := range map[string]saferetry.Params{
			"":        recParams("op"),
			"unkeyed": saferetry.Call{Path: "/api/salons/s1/appointments/1/cancel"},
			"nil":     nil,
		} {
			_, err := r.client().Prepare(r.Context(), r.store, id, p)
			require.ErrorIs(r, err, saferetry.ErrInvalid, id)
			_, err = r.store.Load(r.Context(), id)
			require.ErrorIs(r, err, keystore.ErrNotFound)
		}
	})
}

func TestTransactionViewIsRefusedAsTheStore(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "keys.db"), strings.Repeat("s", 32))
	require.NoError(t, err)
	defer store.Close()
	_, err = saferetry.NewPayments(saferetry.Config{BaseURL: sandbox.URL, Store: store.InTx(new(sql.Tx))})
	require.ErrorContains(t, err, "only for Prepare")
}

func TestPrepareRefusesAnotherStore(t *testing.T) {
	recRun(t, func(r *recRig) {
		other := keystore.NewMemory()
		_, err := r.client().Prepare(r.Context(), other, "a", recParams("a"))
		require.ErrorIs(r, err, keystore.ErrOtherStore)
		_, err = other.Load(r.Context(), "a")
		assert.ErrorIs(r, err, keystore.ErrNotFound)
	})
}
