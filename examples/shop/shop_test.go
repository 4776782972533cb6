package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	testSecret = "a secret that only these tests use"
	payment    = `{"customer": "maria", "amount": 1590}`
	booking    = `{"customer": "maria", "startsAt": "2030-01-31T22:00:00-03:00"}`
)

// testShop is a shop on SQLite, with fake providers and a fake clock.
type testShop struct {
	*shop
	t               *testing.T
	vellus, pegaVez *sandbox.Provider
}

func inShop(t *testing.T, name string, test func(*testing.T, testShop)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			db, err := openDatabase(t.Context(), filepath.Join(t.TempDir(), "shop.db"), testSecret)
			require.NoError(t, err)
			defer db.close()
			s := testShop{t: t, vellus: sandbox.NewVellus(), pegaVez: sandbox.NewPegaVez()}
			defer s.vellus.Close()
			defer s.pegaVez.Close()
			set := settings{seller: "ana", salon: "salão/1", timeout: 15 * time.Second, vellus: inSandbox(s.vellus), pegaVez: inSandbox(s.pegaVez)}
			s.shop, err = newShop(db, set, slog.New(slog.DiscardHandler))
			require.NoError(t, err)
			test(t, s)
		})
	})
}

func (s testShop) request(method, id, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.routes().ServeHTTP(w, httptest.NewRequestWithContext(s.t.Context(), method, "/orders/"+id, strings.NewReader(body)))
	return w
}

// expect makes a request that must be answered with an order in the given status.
func (s testShop) expect(status, method, id, body string) (o order) {
	s.t.Helper()
	w := s.request(method, id, body)
	assert.NoError(s.t, json.Unmarshal(w.Body.Bytes(), &o), w.Body.String())
	assert.Equal(s.t, status, o.Status)
	if status == pending || status == unknown {
		assert.Equal(s.t, http.StatusAccepted, w.Code)
	} else {
		assert.Equal(s.t, http.StatusOK, w.Code)
	}
	return o
}

func (s testShop) recoverFor(d time.Duration) {
	ctx, cancel := context.WithTimeout(s.t.Context(), d)
	defer cancel()
	require.NoError(s.t, s.recover(ctx))
}

func TestPlacingOrders(t *testing.T) {
	inShop(t, "a payment and a booking keep their keys", func(t *testing.T, s testShop) {
		s.vellus.Script(sandbox.ResetAfter())
		for range 2 {
			p, b := s.expect(paid, "PUT", "1", payment), s.expect(booked, "PUT", "2", booking)
			require.Len(t, s.vellus.Ledger(), 1)
			require.Len(t, s.pegaVez.Ledger(), 1)
			assert.Equal(t, s.vellus.Ledger()[0].Key, p.Key)
			assert.Equal(t, s.pegaVez.Ledger()[0].Key, b.Key)
		}
	})
	inShop(t, "a double click pays once", func(t *testing.T, s testShop) {
		var clicks sync.WaitGroup
		for range 4 {
			clicks.Go(func() { s.expect(paid, "PUT", "1", payment) })
		}
		clicks.Wait()
		assert.Len(t, s.vellus.Ledger(), 1)
	})
	inShop(t, "a failed order is not sent again", func(t *testing.T, s testShop) {
		s.vellus.Script(sandbox.Gateway(http.StatusNotFound, nil, ""))
		s.expect(failed, "PUT", "1", payment)
		s.expect(failed, "PUT", "1", payment)
		require.NoError(t, s.insert(t.Context(), "1", wish{Customer: "maria", Amount: 1590}), "as by a request that raced the first")
		s.recoverFor(time.Minute)
		s.expect(failed, "GET", "1", "")
		assert.Len(t, s.vellus.Requests(), 1)
	})
	inShop(t, "a rolled-back order leaves nothing", func(t *testing.T, s testShop) {
		s.expect(paid, "PUT", "1", `{"customer": "maria", "amount": 1, "coupon": "HELLO"}`)
		w := s.request("PUT", "2", `{"customer": "joana", "amount": 2, "coupon": " hello"}`)
		assert.Equal(t, http.StatusConflict, w.Code)
		assert.Contains(t, w.Body.String(), "coupon")
		s.recoverFor(time.Minute)
		assert.Equal(t, http.StatusNotFound, s.request("GET", "2", "").Code)
		_, err := s.db.store.Load(t.Context(), "order-2")
		assert.ErrorIs(t, err, keystore.ErrNotFound)
		assert.Len(t, s.vellus.Requests(), 1)
	})
	inShop(t, "an ID names one order", func(t *testing.T, s testShop) {
		s.expect(paid, "PUT", "1", payment)
		assert.Equal(t, http.StatusConflict, s.request("PUT", "1", booking).Code)
		assert.ErrorIs(t, s.insert(t.Context(), "1", wish{Customer: "maria", Amount: 1}), errOtherOrder)
		assert.Empty(t, s.pegaVez.Requests())
	})
	inShop(t, "bad input", func(t *testing.T, s testShop) {
		for body, cause := range map[string]string{
			`{"amount": 1}`:                                   "give a customer",
			`{"customer": "m"}`:                               "either",
			`{"customer": "m", "amount": -1}`:                 "either",
			`{"customer": "m", "amount": 1.5}`:                "amount",
			`{"customer": "m", "amount": 1, "startsAt": "x"}`: "either",
			`{"customer": "m", "startsAt": "31/01/2030"}`:     "startsAt as in",
			`{"customer": "m\u0000", "amount": 1}`:            "one line",
			`{"customer": "m", "price": 1}`:                   "price",
			strings.Repeat(" ", maxBodyBytes) + payment:       "too large",
		} {
			w := s.request("PUT", "1", body)
			assert.Equal(t, http.StatusBadRequest, w.Code)
			assert.Contains(t, w.Body.String(), cause)
		}
		assert.Equal(t, http.StatusBadRequest, s.request("PUT", "a%20b", payment).Code)
		assert.Equal(t, http.StatusNotFound, s.request("GET", "1", "").Code)
	})
}

func TestRecovery(t *testing.T) {
	inShop(t, "finishes an order whose process died after the commit", func(t *testing.T, s testShop) {
		require.NoError(t, s.insert(t.Context(), "1", wish{Customer: "maria", Amount: 1590}))
		key := s.expect(pending, "GET", "1", "").Key
		s.recoverFor(10 * time.Second)
		s.expect(paid, "GET", "1", "")
		require.Len(t, s.vellus.Ledger(), 1)
		assert.Equal(t, key, s.vellus.Ledger()[0].Key)
	})
	inShop(t, "finishes an order after an outage", func(t *testing.T, s testShop) {
		s.vellus.Chaos(1, 1, sandbox.RefuseDial())
		s.expect(pending, "PUT", "1", payment)
		s.vellus.Chaos(1, 0)
		s.recoverFor(time.Minute)
		s.expect(paid, "GET", "1", "")
		assert.Len(t, s.vellus.Ledger(), 1)
	})
	for status, c := range map[string]struct {
		fault   sandbox.Fault
		finding saferetry.Finding
		effects int
	}{paid: {sandbox.CrashAfter(), saferetry.Happened, 1}, failed: {sandbox.CrashBefore(), saferetry.DidNotHappen, 0}} {
		inShop(t, "passes on an operator's "+string(c.finding), func(t *testing.T, s testShop) {
			s.vellus.Script(c.fault)
			id := s.expect(unknown, "PUT", "1", payment).Operation
			s.recoverFor(3 * time.Minute)
			s.expect(unknown, "PUT", "1", payment)
			stale, err := s.payments.Lookup(t.Context(), id)
			require.NoError(t, err)

			_, err = saferetry.Resolve(t.Context(), s.db.store, id, saferetry.Resolution{Finding: c.finding, Note: "asked support"})
			require.NoError(t, err)
			s.recoverFor(10 * time.Second)
			s.expect(status, "GET", "1", "")

			require.NoError(t, s.settle(t.Context(), stale), "as by a request that was slow to write")
			s.expect(status, "PUT", "1", payment)
			assert.Len(t, s.vellus.Ledger(), c.effects)
		})
	}
}

func TestReconciler(t *testing.T) {
	cannotTell := sandbox.Gateway(http.StatusConflict, nil, `{"code": "idempotency_unknown_result"}`)
	inShop(t, "finds a booking whose answer Pega Vez lost", func(t *testing.T, s testShop) {
		s.pegaVez.Script(sandbox.CrashAfter())
		s.expect(pending, "PUT", "1", booking)
		s.recoverFor(10 * time.Minute)
		s.expect(booked, "GET", "1", "")
		record, err := s.appointments.Lookup(t.Context(), "order-1")
		require.NoError(t, err)
		assert.Equal(t, keystore.Resolved, record.Reason)
		assert.Len(t, s.pegaVez.Ledger(), 1)
	})
	inShop(t, "does not take another order's booking for its own", func(t *testing.T, s testShop) {
		s.expect(booked, "PUT", "1", booking)
		s.pegaVez.Script(cannotTell)
		s.expect(failed, "PUT", "2", booking)
		assert.Len(t, s.pegaVez.Ledger(), 1)
	})
	inShop(t, "does not take an unreadable list for an empty one", func(t *testing.T, s testShop) {
		s.pegaVez.Script(cannotTell)
		s.pegaVez.ScriptReads(sandbox.Gateway(http.StatusOK, nil, `{"items": []}`))
		s.expect(unknown, "PUT", "1", booking)
		s.recoverFor(time.Minute)
		s.expect(failed, "GET", "1", "")
		assert.Empty(t, s.pegaVez.Ledger())
	})
}
