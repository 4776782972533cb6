package saferetry_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestTypedXfinOutcomes(t *testing.T) {
	typedRun(t, "a new payout", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		payout, err := r.payOut("100")
		require.NoError(t, err)
		effect := r.effects(sandbox.KindPayout)[0]
		assert.JSONEq(t, `{"amount_brl":100.00,"receiver_wallet":"0xEnderecoCarteira","pix_key":"pagador@email.com","pix_key_type":"EMAIL"}`, string(effect.Body))
		assert.Equal(t, typedToken, r.Requests()[0].Header.Get("X-Api-Key"))
		assert.NotContains(t, r.Requests()[0].Header, "Authorization")
		assert.Equal(t, saferetry.Info{ID: typedID, Key: effect.Key, State: keystore.Succeeded, Attempts: 1}, payout.Info)
		assert.Equal(t, effect.ResourceID, payout.ID)
		assert.Equal(t, http.StatusCreated, payout.StatusCode)
	})
	typedRun(t, "a lost answer comes back as a 200", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.StallAfter())
		payout, err := r.payOut("100")
		require.NoError(t, err)
		assert.Equal(t, []int{0, 200}, r.statuses())
		assert.True(t, payout.Replayed)
		assert.Equal(t, r.effects(sandbox.KindPayout)[0].ResourceID, payout.ID)
		r.oneKey(payout.Key)
	})
	for name, c := range map[string]struct {
		fault  sandbox.Fault
		status int
	}{
		"a 409 in flight":         {sandbox.Slow(time.Minute), 409},
		"a 500 before the payout": {sandbox.CrashBefore(), 500},
		"a 500 after the payout":  {sandbox.CrashAfter(), 500},
		"a 429":                   {sandbox.RateLimit(time.Minute), 429},
		"a portal's 200 page":     {sandbox.Gateway(200, nil, "<html>Sign in</html>"), 200},
	} {
		typedRun(t, name+" is retried", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
			r.Script(c.fault)
			payout, err := r.payOut("100")
			require.NoError(t, err)
			assert.Contains(t, r.statuses(), c.status)
			assert.Equal(t, r.effects(sandbox.KindPayout)[0].ResourceID, payout.ID)
			r.oneKey(payout.Key)
		})
	}
	typedRun(t, "a replay of another amount is a mismatch", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.spendKey(r.payouts.Client, typedPayout("100"), "/v1/payouts", `{"amount_brl":100.01}`)
		for range 2 {
			payout, err := r.payOut("100")
			assert.Nil(t, payout)
			typedOutcome(t, err, saferetry.ErrUnknown)
			assert.ErrorIs(t, err, saferetry.ErrMismatch)
		}
		assert.Equal(t, []int{201, 200}, r.statuses())
		assert.Equal(t, "100.01", r.effects(sandbox.KindPayout)[0].Field("amount_brl"))
	})
	typedRun(t, "a replay that spells the amount otherwise is a success", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.spendKey(r.payouts.Client, typedPayout("100.50"), "/v1/payouts", `{"amount_brl":100.5}`)
		require.NoError(t, typedErr(r.payOut("100.50")))
		r.effects(sandbox.KindPayout)
	})
	typedRun(t, "a changed payout, which Xfin would ignore, is refused locally", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.leavePending(sandbox.ResetAfter(), func() error { return typedErr(r.payOut("100")) })
		err := typedErr(r.payOut("200"))
		assert.Equal(t, keystore.Pending, typedOutcome(t, err).State)
		assert.ErrorIs(t, err, saferetry.ErrMismatch)
		assert.Len(t, r.Requests(), 1)
		r.effects(sandbox.KindPayout)
	})
	typedRun(t, "the same data under another ID is another payout", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		require.NoError(t, typedErr(r.payOut("100")))
		require.NoError(t, typedErr(r.payouts.Create(t.Context(), "order-43/charge", typedPayout("100"))))
		r.effects(sandbox.KindPayout, sandbox.KindPayout)
	})
	typedRun(t, "a rejection fails", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.Decline())
		err := typedErr(r.payOut("100"))
		assert.Equal(t, 1, typedOutcome(t, err, saferetry.ErrFailed).Attempts)
		assert.Equal(t, "payout declined", typedAPIError(t, err).Title)
		r.effects()
	})
	typedRun(t, "a rejection does not hide an attempt that arrives late", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.Late(5*time.Second), sandbox.Decline())
		payout, err := r.payOut("100")
		require.NoError(t, err)
		assert.Equal(t, r.effects(sandbox.KindPayout)[0].ResourceID, payout.ID)
	})
}

// Xfin and Pega Vez keep a key for 24 hours and for one credential. For Vellus we stop at 24 hours too.
func TestTypedKeyLifetimeAndScope(t *testing.T) {
	for _, p := range []struct {
		provider func() *sandbox.Provider
		kind     sandbox.Kind
		pinned   bool
		call     func(*typedRig) error
	}{
		{sandbox.NewVellus, sandbox.KindPayment, false, func(r *typedRig) error { return typedErr(r.pay()) }},
		{sandbox.NewXfin, sandbox.KindPayout, true, func(r *typedRig) error { return typedErr(r.payOut("100")) }},
		{sandbox.NewPegaVez, sandbox.KindAppointment, true, func(r *typedRig) error { return typedErr(r.book(typedID)) }},
	} {
		run := func(name string, test func(*testing.T, *typedRig)) {
			typedRun(t, string(p.kind)+" "+name, p.provider, func(t *testing.T, r *typedRig) {
				r.leavePending(sandbox.ResetAfter(), func() error { return p.call(r) })
				test(t, r)
				r.effects(p.kind)
			})
		}
		run("is finished after 22 hours", func(t *testing.T, r *typedRig) {
			time.Sleep(22 * time.Hour)
			require.NoError(t, p.call(r))
		})
		run("is not sent after 24 hours", func(t *testing.T, r *typedRig) {
			time.Sleep(24 * time.Hour)
			err := p.call(r)
			typedOutcome(t, err, saferetry.ErrUnknown)
			assert.ErrorIs(t, err, saferetry.ErrKeyExpired)
			assert.Len(t, r.Requests(), 1)
		})
		if !p.pinned {
			continue
		}
		run("is sent only with its first credential", func(t *testing.T, r *typedRig) {
			r.config.Credential = saferetry.Static("secret-token-2")
			r.restart()
			err := p.call(r)
			typedOutcome(t, err, saferetry.ErrUnknown)
			assert.ErrorIs(t, err, saferetry.ErrCredentialChanged)
			assert.Len(t, r.Requests(), 1)

			r.config.Credential = saferetry.Static(typedToken)
			r.restart()
			require.NoError(t, p.call(r))
		})
	}
}

func TestTypedPayoutAmounts(t *testing.T) {
	for amount, sent := range map[string]string{
		"100": "100.00", "0.1": "0.10", "0.01": "0.01", "19.990": "19.99", "1e3": "1000.00",
		"90071992547409931.07": "90071992547409931.07", // more digits than a float64 holds
	} {
		typedRun(t, amount, sandbox.NewXfin, func(t *testing.T, r *typedRig) {
			payout, err := r.payOut(amount)
			require.NoError(t, err)
			assert.Equal(t, sent, payout.AmountBRL.StringFixed(2))
			require.NoError(t, typedErr(r.payOut(sent)), "another spelling is the same request")
			assert.Contains(t, string(r.effects(sandbox.KindPayout)[0].Body), `"amount_brl":`+sent+`,`)
		})
	}
	for amount, cause := range map[string]string{
		"0": "more than zero", "-0.01": "more than zero", "1.005": "two decimal places", "0.001": "two decimal places",
		"1e9999": "out of range", "1e-9999": "out of range",
	} {
		typedRun(t, amount, sandbox.NewXfin, func(_ *testing.T, r *typedRig) { r.refused(typedErr(r.payOut(amount)), cause) })
	}
	typedRun(t, "unset", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.refused(typedErr(r.payouts.Create(t.Context(), typedID, saferetry.PayoutParams{})), "more than zero")
	})
}

func TestTypedPayoutAnswers(t *testing.T) {
	typedRun(t, "the page's example", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.mock.RegisterResponder("POST", "/v1/payouts", typedAnswer(200, "application/json", `{
			"id": "550e8400-e29b-41d4-a716-446655440000", "status": "PENDING", "amount_brl": 100.00, "min_amount_usdt": 18.37,
			"pix_copy_paste": "00020101021226930014br.gov.bcb.pix", "fee": "1.50", "key": "theirs", "attempts": 9}`))
		for range 2 { // from Xfin, then from the store
			payout, err := r.payOut("100")
			require.NoError(t, err)
			require.NoError(t, payout.DecodeErr)
			assert.Equal(t, "550e8400-e29b-41d4-a716-446655440000", payout.ID)
			assert.Equal(t, "PENDING", payout.Status)
			assert.True(t, payout.AmountBRL.Equal(decimal.NewFromInt(100)))
			assert.Equal(t, "18.37", payout.MinAmountUSDT.String())
			assert.Equal(t, "00020101021226930014br.gov.bcb.pix", payout.PixCopyPaste)
			assert.Equal(t, "1.50", typedField(t, &payout.Result, "fee"))
			assert.NotEqual(t, "theirs", payout.Key)
			assert.Equal(t, 1, payout.Attempts)
		}
	})
	typedRun(t, "an answer of another shape is still a success", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		const answer = `{"id":7,"status":{"code":1}}`
		r.Script(sandbox.GatewayAfter(201, http.Header{"Content-Type": {"application/json"}}, answer))
		payout, err := r.payOut("100")
		require.NoError(t, err)
		assert.ErrorContains(t, payout.DecodeErr, "succeeded")
		assert.Equal(t, keystore.Succeeded, payout.State)
		assert.JSONEq(t, answer, string(payout.Body))
		r.effects(sandbox.KindPayout)
	})
	typedRun(t, "an answer over the limit is still a success", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.config.MaxResponseBytes = 40
		r.restart()
		for range 2 {
			payout, err := r.payOut("100")
			require.NoError(t, err)
			assert.ErrorIs(t, payout.DecodeErr, saferetry.ErrTruncated)
			assert.Len(t, payout.Body, 40)
		}
		r.effects(sandbox.KindPayout)
	})
	typedRun(t, "a purged answer is still a success", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		require.NoError(t, typedErr(r.payOut("100")))
		time.Sleep(48 * time.Hour)
		require.NoError(t, typedErr(keystore.Purge(t.Context(), r.store, keystore.PurgeOptions{Before: time.Now().Add(-time.Hour)})))
		payout, err := r.payOut("100")
		require.NoError(t, err)
		assert.True(t, payout.Purged)
		assert.ErrorContains(t, payout.DecodeErr, "purged")
		r.effects(sandbox.KindPayout)
	})
}
