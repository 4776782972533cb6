package saferetry_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestTypedVellusRoutes(t *testing.T) {
	for _, route := range []struct {
		method, path, body string
		kind               sandbox.Kind
		call               func(*typedRig) (*saferetry.Result, error)
	}{
		{"POST", "/v2/payment", `{"amount":1590,"sellerId":"seller-1","buyerId":"buyer-1"}`, sandbox.KindPayment, (*typedRig).pay},
		{"PUT", "/v2/payment/reverse", `{"paymentId":"p1"}`, sandbox.KindReversal, func(r *typedRig) (*saferetry.Result, error) {
			return r.payments.Reverse(r.t.Context(), typedID, saferetry.ReverseParams{Extra: saferetry.Fields{"paymentId": "p1"}})
		}},
		{"POST", "/v2/payment/recharge", `{"amount":500}`, sandbox.KindRecharge, func(r *typedRig) (*saferetry.Result, error) {
			return r.payments.CreateRecharge(r.t.Context(), typedID, saferetry.RechargeParams{Extra: saferetry.Fields{"amount": 500}})
		}},
		{"POST", "/v2/payment/recharge/r1/cancel", `{"reason":"typo"}`, sandbox.KindRechargeCancel, func(r *typedRig) (*saferetry.Result, error) {
			return r.payments.CancelRecharge(r.t.Context(), typedID, saferetry.CancelRechargeParams{RechargeID: "r1", Extra: saferetry.Fields{"reason": "typo"}})
		}},
	} {
		typedRun(t, string(route.kind)+" with a new key", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			res, err := route.call(r)
			require.NoError(t, err)
			effect := r.effects(route.kind)[0]
			assert.Equal(t, route.method+" "+route.path, effect.Method+" "+effect.Path)
			assert.JSONEq(t, route.body, string(effect.Body))
			assert.Regexp(t, `^[A-Za-z0-9_:-]{8,128}$`, effect.Key)
			assert.Equal(t, saferetry.Info{ID: typedID, Key: effect.Key, State: keystore.Succeeded, Attempts: 1}, res.Info)
			assert.Equal(t, effect.ResourceID, typedField(t, res, "id"))
			assert.Equal(t, "Bearer "+typedToken, r.Requests()[0].Header.Get("Authorization"))
			assert.Equal(t, "application/json", r.Requests()[0].Header.Get("Content-Type"))

			time.Sleep(30 * 24 * time.Hour)
			again, err := route.call(r)
			require.NoError(t, err)
			assert.True(t, again.Replayed)
			assert.Equal(t, res.Body, again.Body)
			assert.Len(t, r.Requests(), 1)
		})
		typedRun(t, string(route.kind)+" whose answer is lost", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.Script(sandbox.ResetAfter(), sandbox.StallAfter(), sandbox.CutBody())
			res, err := route.call(r)
			require.NoError(t, err)
			assert.True(t, res.Replayed)
			assert.Equal(t, 4, res.Attempts)
			assert.Equal(t, r.effects(route.kind)[0].ResourceID, typedField(t, res, "id"))
			r.oneKey(res.Key)
		})
	}
}

func TestTypedVellusOutcomes(t *testing.T) {
	typedRun(t, "in progress is retried after Retry-After", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.Slow(20 * time.Second))
		res, err := r.pay()
		require.NoError(t, err)
		r.effects(sandbox.KindPayment)
		r.oneKey(res.Key)
		require.Contains(t, r.statuses(), http.StatusConflict)
		for requests := r.Requests(); len(requests) > 1; requests = requests[1:] {
			// Records keep time to the microsecond.
			assert.GreaterOrEqual(t, requests[1].Time.UnixMicro()-requests[0].Time.UnixMicro(), time.Second.Microseconds())
		}
	})
	typedRun(t, "in progress past the call is pending", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.Slow(10 * time.Minute))
		err := typedErr(r.pay())
		e := typedOutcome(t, err, saferetry.ErrPending)
		assert.Equal(t, "IDEMPOTENCY_OPERATION_IN_PROGRESS", typedAPIError(t, err).Code)
		r.Wait()
		res, err := r.payments.Resume(t.Context(), typedID)
		require.NoError(t, err)
		assert.True(t, res.Replayed)
		r.effects(sandbox.KindPayment)
		r.oneKey(e.Key)
	})
	typedRun(t, "a reused key is unknown, and not retried", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.spendKey(r.payments.Client, typedPayment(), "/v2/payment", `{"amount":1}`)
		for range 2 {
			err := typedErr(r.pay())
			typedOutcome(t, err, saferetry.ErrUnknown)
			assert.ErrorIs(t, err, saferetry.ErrMismatch)
			assert.Equal(t, "IDEMPOTENCY_KEY_REUSED", typedAPIError(t, err).Code)
		}
		assert.Equal(t, []int{201, 422}, r.statuses())
		assert.Equal(t, "1", r.effects(sandbox.KindPayment)[0].Field("amount"))
	})
	typedRun(t, "a reused key named only in type", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.mock.RegisterResponder("POST", "/v2/payment", typedAnswer(422, "application/problem+json", `{"type":"https://e.invalid/errors/IDEMPOTENCY_KEY_REUSED"}`))
		err := typedErr(r.pay())
		assert.Equal(t, 1, typedOutcome(t, err, saferetry.ErrUnknown).Attempts)
		assert.ErrorIs(t, err, saferetry.ErrMismatch)
	})
	for code, spoil := range map[string]func(http.Header){
		"IDEMPOTENCY_KEY_REQUIRED":       func(h http.Header) { h.Del("Idempotency-Key") },
		"IDEMPOTENCY_KEY_INVALID_FORMAT": func(h http.Header) { h.Set("Idempotency-Key", "short") },
	} {
		typedRun(t, code+" through a bad proxy fails", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.mock.RegisterResponder("POST", "/v2/payment", func(req *http.Request) (*http.Response, error) {
				req = req.Clone(req.Context())
				spoil(req.Header)
				return r.Transport().RoundTrip(req)
			})
			err := typedErr(r.pay())
			assert.Equal(t, 1, typedOutcome(t, err, saferetry.ErrFailed).Attempts)
			assert.Equal(t, code, typedAPIError(t, err).Code)
			r.effects()
		})
	}
	for name, c := range map[string]struct {
		faults   []sandbox.Fault
		statuses []int
		effects  []sandbox.Kind
	}{
		"a replayed 500 with an effect": {[]sandbox.Fault{sandbox.CrashAfter()}, []int{500, 500}, []sandbox.Kind{sandbox.KindPayment}},
		"a replayed 500 with no effect": {[]sandbox.Fault{sandbox.CrashBefore()}, []int{500, 500}, nil},
		"a bare 500 on a retry":         {[]sandbox.Fault{sandbox.ResetAfter(), sandbox.Gateway(500, nil, "oops")}, []int{0, 500}, []sandbox.Kind{sandbox.KindPayment}},
	} {
		typedRun(t, name+" is unknown, and gets no new key", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.Script(c.faults...)
			for range 2 {
				err := typedErr(r.pay())
				r.oneKey(typedOutcome(t, err, saferetry.ErrUnknown).Key)
				assert.Equal(t, 500, typedAPIError(t, err).StatusCode)
			}
			assert.Equal(t, c.statuses, r.statuses())
			r.effects(c.effects...)
		})
	}
	typedRun(t, "a first 500 and a gateway's 502 and 503 are retried", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.Gateway(500, nil, "oops"), sandbox.BadGateway(), sandbox.Unavailable())
		res, err := r.pay()
		require.NoError(t, err)
		assert.Equal(t, 4, res.Attempts)
		r.effects(sandbox.KindPayment)
		r.oneKey(res.Key)
	})
	typedRun(t, "absent is no proof", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.config.Reconciler = typedFinds(saferetry.Resolution{Finding: saferetry.DidNotHappen, Note: "not listed"})
		r.restart()
		r.Script(sandbox.CrashAfter())
		typedOutcome(t, typedErr(r.pay()), saferetry.ErrUnknown)
		time.Sleep(time.Hour)
		typedOutcome(t, typedErr(r.pay()), saferetry.ErrUnknown)
		r.effects(sandbox.KindPayment)
	})
	for name, fault := range map[string]sandbox.Fault{"seen": sandbox.Decline(), "lost": sandbox.Decline().With(sandbox.ResetAfter())} {
		typedRun(t, "a decline that is "+name+" fails, and a corrected payment gets a new key", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.Script(fault)
			err := typedErr(r.pay())
			declined := typedOutcome(t, err, saferetry.ErrFailed)
			assert.Equal(t, 402, typedAPIError(t, err).StatusCode)
			typedOutcome(t, typedErr(r.pay()), saferetry.ErrFailed)
			r.effects()

			_, err = r.payments.Create(t.Context(), typedID, saferetry.PaymentParams{Amount: 1590, BuyerID: "another card"})
			require.NoError(t, err)
			assert.NotEqual(t, declined.Key, r.effects(sandbox.KindPayment)[0].Key)
		})
	}
	typedRun(t, "a renewed token finishes what the old one began", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.leavePending(sandbox.ResetAfter(), func() error { return typedErr(r.pay()) })
		r.Revoke(typedToken)
		err := typedErr(r.pay())
		typedOutcome(t, err, saferetry.ErrPending)
		assert.Equal(t, 401, typedAPIError(t, err).StatusCode)

		r.config.Credential = saferetry.Static("secret-token-2")
		r.restart()
		res, err := r.pay()
		require.NoError(t, err)
		assert.True(t, res.Replayed)
		r.effects(sandbox.KindPayment)
	})
	typedRun(t, "a changed payment is refused locally", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		require.NoError(t, typedErr(r.pay()))
		_, err := r.payments.Create(t.Context(), typedID, saferetry.PaymentParams{Amount: 1})
		assert.Equal(t, keystore.Succeeded, typedOutcome(t, err).State)
		assert.ErrorIs(t, err, saferetry.ErrMismatch)
		assert.ErrorIs(t, typedErr(r.payments.Reverse(t.Context(), typedID, saferetry.ReverseParams{})), saferetry.ErrMismatch)
		assert.Len(t, r.Requests(), 1)
		r.effects(sandbox.KindPayment)
	})
}

func TestTypedVellusListTransactions(t *testing.T) {
	typedRun(t, "is retried with no key", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		require.NoError(t, typedErr(r.pay()))
		r.ScriptReads(sandbox.Unavailable(), sandbox.CutBody(), sandbox.StallBody())
		query := url.Values{"buyerId": {"buyer-1", "a&b=c #d"}}
		res, err := r.payments.ListTransactions(saferetry.WithOperation(t.Context(), "ignored"), query)
		require.NoError(t, err)
		assert.Equal(t, saferetry.Info{Attempts: 4}, res.Info)
		assert.Contains(t, string(res.Body), r.effects(sandbox.KindPayment)[0].ResourceID)
		for _, req := range r.Requests()[1:] {
			assert.Equal(t, "GET /v2/payment/transactions", req.Method+" "+req.Path)
			assert.Equal(t, query, req.Query)
			assert.NotContains(t, req.Header, "Idempotency-Key")
		}
	})
	typedRun(t, "never passes for a failed payment", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.Revoke(typedToken)
		err := typedErr(r.payments.ListTransactions(t.Context(), nil))
		typedOutcome(t, err)
		assert.Equal(t, 401, typedAPIError(t, err).StatusCode)
	})
}

func TestTypedVellusRollout(t *testing.T) {
	typedRun(t, "only announced routes are sent", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.config.Routes = []string{"POST /v2/payment"}
		r.restart()
		r.refused(typedErr(r.payments.Reverse(t.Context(), "refund", saferetry.ReverseParams{})), "/v2/payment/reverse")
		r.refused(typedErr(r.payments.Prepare(t.Context(), r.store, "top-up", saferetry.RechargeParams{})), "/v2/payment/recharge")
		require.NoError(t, typedErr(r.pay()))
		r.effects(sandbox.KindPayment)
	})
}
