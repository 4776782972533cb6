package interop

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
)

const (
	goodCard     = "pm_card_visa"
	declinedCard = "pm_card_chargeDeclined"
)

// stripeClient points every backend at the fake. It leaves stripe-go's retries on,
// to show that they do no harm; an application can set them to 0.
func stripeClient(f *fakeStripe, transport http.RoundTripper) *stripe.Client {
	return stripe.NewClient("sk_test_fake", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL:               new(f.url),
		HTTPClient:        &http.Client{Transport: transport},
		MaxNetworkRetries: new(int64(1)),
		EnableTelemetry:   new(false),
		LeveledLogger:     &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))
}

func stripeOnTop(t *testing.T, f *fakeStripe, changes ...func(*saferetry.Config)) *stripe.Client {
	t.Parallel() // stripe-go sleeps between its retries
	return stripeClient(f, newTransport(t, provider.Stripe(), f.url, changes...))
}

func charge(ctx context.Context, sc *stripe.Client, card string, changes ...func(*stripe.PaymentIntentCreateParams)) (*stripe.PaymentIntent, error) {
	p := &stripe.PaymentIntentCreateParams{
		Amount: new(int64(1590)), Currency: new("brl"), PaymentMethod: &card, Confirm: new(true),
		Metadata: map[string]string{"order": "42", "shop": "7", "cart": "c9", "buyer": "b1"},
	}
	for _, change := range changes {
		change(p)
	}
	return sc.V1PaymentIntents.Create(ctx, p)
}

func TestStripeAloneChargesARepeatedCallTwice(t *testing.T) {
	f := newFakeStripe(t)
	sc := stripeClient(f, config(t, f.url).Base)
	for range 2 {
		_, err := charge(t.Context(), sc, goodCard)
		require.NoError(t, err)
	}
	requireCounts(t, f, 2, 2)
}

func TestStripeChargesOnceThroughFaultsAndRepeatedCalls(t *testing.T) {
	f := newFakeStripe(t, lockTimeout, loseAnswer, keyInUse, loseAnswer)
	sc := stripeOnTop(t, f)
	for range 10 { // stripe-go makes a new key, and encodes the metadata map, for each
		intent, err := charge(named(t), sc, goodCard)
		require.NoError(t, err)
		require.Equal(t, "pi_1", intent.ID)
	}
	requireCounts(t, f, 5, 1)
	require.Len(t, slices.Compact(f.sent("Idempotency-Key")), 1)
}

func TestStripeOwnRetryWithNoOperationID(t *testing.T) {
	f := newFakeStripe(t, loseAnswer)
	intent, err := charge(t.Context(), stripeOnTop(t, f, oneAttempt), goodCard)
	require.NoError(t, err)
	require.Equal(t, "pi_1", intent.ID)
	requireCounts(t, f, 2, 1)
}

// This is a limit that docs/other-apis.md states: stripe-go makes a key for each call,
// so without an operation ID nothing ties a repeated call to the first.
func TestStripeRepeatedCallWithNoOperationID(t *testing.T) {
	f := newFakeStripe(t, loseAnswer, loseAnswer)
	sc := stripeOnTop(t, f, oneAttempt)
	_, err := charge(t.Context(), sc, goodCard)
	require.Error(t, err)
	require.NotErrorIs(t, err, saferetry.ErrFailed)

	_, err = charge(t.Context(), sc, goodCard)
	require.NoError(t, err)
	requireCounts(t, f, 3, 2)
}

func TestStripeStoredKeyWinsOverALaterCallsKey(t *testing.T) {
	f := newFakeStripe(t, loseAnswer, loseAnswer)
	sc := stripeOnTop(t, f, oneAttempt)
	_, err := charge(named(t), sc, goodCard, func(p *stripe.PaymentIntentCreateParams) {
		p.Headers = http.Header{"Stripe-Version": {"2020-08-27"}}
	})
	require.ErrorIs(t, err, saferetry.ErrPending)

	_, err = charge(named(t), sc, goodCard)
	require.NoError(t, err)
	requireCounts(t, f, 3, 1)
	require.Equal(t, []string{"2020-08-27"}, slices.Compact(f.sent("Stripe-Version")))
}

func TestStripeDeclineKeepsItsType(t *testing.T) {
	for name, faults := range map[string][]stripeFault{"at once": nil, "after a lost answer": {loseAnswer}} {
		t.Run(name, func(t *testing.T) {
			f := newFakeStripe(t, faults...)
			sc := stripeOnTop(t, f)
			for range 2 { // the second comes from the store
				_, err := charge(named(t), sc, declinedCard)
				var declined *stripe.Error
				require.ErrorAs(t, err, &declined)
				require.Equal(t, stripe.ErrorCodeCardDeclined, declined.Code)
				require.IsType(t, &stripe.CardError{}, declined.Err)
			}
			requireCounts(t, f, len(faults)+1, 0)

			_, err := charge(named(t), sc, goodCard)
			require.NoError(t, err)
			requireCounts(t, f, len(faults)+2, 1)
		})
	}
}

func TestStripeInvalidRequestKeepsItsType(t *testing.T) {
	f := newFakeStripe(t)
	_, err := charge(named(t), stripeOnTop(t, f), goodCard, func(p *stripe.PaymentIntentCreateParams) { p.Amount = nil })
	var invalid *stripe.Error
	require.ErrorAs(t, err, &invalid)
	require.Equal(t, stripe.ErrorCodeParameterMissing, invalid.Code)
	requireCounts(t, f, 1, 0)
}

// A *stripe.Error would read as "it failed", so doubt must never arrive as one.
func TestStripeDoubtIsNotAStripeError(t *testing.T) {
	for name, c := range map[string]struct {
		faults   []stripeFault
		outcome  error
		code     string
		requests int
	}{
		"a stored 500":              {[]stripeFault{crashAfter}, saferetry.ErrUnknown, "", 1},
		"a 401 after a lost answer": {[]stripeFault{loseAnswer, revokedAPIKey, revokedAPIKey}, saferetry.ErrPending, "api_key_expired", 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeStripe(t, c.faults...)
			_, err := charge(named(t), stripeOnTop(t, f), goodCard)
			require.ErrorIs(t, err, c.outcome)
			_, theirs := errors.AsType[*stripe.Error](err)
			require.False(t, theirs)
			var api *saferetry.APIError
			require.ErrorAs(t, err, &api)
			require.Equal(t, c.code, api.Code)
			requireCounts(t, f, c.requests, 1)
		})
	}
}

func TestStripeAnotherAccountIsAnotherRequest(t *testing.T) {
	for name, change := range map[string]func(*stripe.PaymentIntentCreateParams){
		"Stripe-Account": func(p *stripe.PaymentIntentCreateParams) { p.SetStripeAccount("acct_2") },
		"Stripe-Context": func(p *stripe.PaymentIntentCreateParams) { p.SetStripeContext("acct_2") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFakeStripe(t, loseAnswer, loseAnswer)
			transport := newTransport(t, provider.Stripe(), f.url, oneAttempt, withToken)
			sc := stripeClient(f, transport)
			_, err := charge(named(t), sc, goodCard, change)
			require.ErrorIs(t, err, saferetry.ErrPending)

			_, err = charge(named(t), sc, goodCard)
			require.ErrorIs(t, err, saferetry.ErrMismatch)

			resp, err := transport.Resume(t.Context(), operation)
			require.NoError(t, err)
			defer resp.Body.Close()
			requireCounts(t, f, 3, 1)
			require.Equal(t, []string{"acct_2"}, slices.Compact(f.sent(name)))
		})
	}
}

func TestStripeKeyWithAHistoryIsUnknown(t *testing.T) {
	f := newFakeStripe(t)
	key := func(p *stripe.PaymentIntentCreateParams) { p.SetIdempotencyKey("order-42") }
	_, err := charge(t.Context(), stripeClient(f, config(t, f.url).Base), goodCard, key)
	require.NoError(t, err)

	_, err = charge(named(t), stripeOnTop(t, f), "pm_card_mastercard", key)
	require.ErrorIs(t, err, saferetry.ErrUnknown)
	require.ErrorIs(t, err, saferetry.ErrMismatch)
	requireCounts(t, f, 2, 1)
}
