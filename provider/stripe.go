package provider

import (
	"net/http"
	"time"
)

// Stripe describes version 1 of the Stripe API, where every POST takes a key.
// Version 2 replays by other rules, and its routes are not keyed here.
//
// Stripe stores a 500 under the key and calls its result indeterminate, so a stored
// 5xx, or one that Stripe says not to retry, is [CannotTell]. Keys belong to an
// account, but nothing shows that two API keys share one, so the credential is
// pinned. Stripe-Account and Stripe-Context select an account, and a resend keeps
// the first Stripe-Version.
//
// Sources: https://docs.stripe.com/error-low-level, and stripe.go and error.go in
// github.com/stripe/stripe-go v85.0.0.
func Stripe() Profile {
	return Profile{
		Name:          "stripe",
		Routes:        []string{"POST /v1/{path...}"},
		KeyTTL:        24 * time.Hour,
		Scope:         []string{"Stripe-Account", "Stripe-Context"},
		Keep:          []string{"Stripe-Account", "Stripe-Context", "Stripe-Version"},
		ReplayHeaders: []string{"Idempotent-Replayed"},
		Classify:      classifyStripe,
		Rejects:       stripeRejects,
		Confirms:      isJSON,
	}
}

func classifyStripe(a Answer) Verdict {
	if a.Status < 400 || a.Status == http.StatusTooManyRequests {
		return Undecided
	}
	const shouldRetry = "Stripe-Should-Retry"
	p := ParseProblem(a.Body)
	// A fault at Stripe, or at a party behind it, may follow an effect.
	fault := a.Status >= 500 || a.Status == http.StatusFailedDependency || p.HasCode("api_error")
	switch {
	case p.HasCode("idempotency_key_in_use"), a.Status == http.StatusConflict && !a.Replayed:
		return InProgress
	case p.HasCode("idempotency_error"):
		return Mismatch
	case fault && (a.Replayed || headerIs(a.Header, shouldRetry, "false")):
		return CannotTell
	case fault, !a.Replayed && headerIs(a.Header, shouldRetry, "true"):
		return Unclear // being retryable does not say that nothing ran
	}
	return Undecided
}

// stripeRejects leaves out 400, which often comes before the key is looked up.
func stripeRejects(a Answer) bool {
	return a.Status == http.StatusPaymentRequired && ParseProblem(a.Body).HasCode("card_error")
}
