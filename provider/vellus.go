package provider

import (
	"net/http"
	"time"
)

// Vellus describes the Vellus Payments API, after its page "Idempotency-Key".
//
// Vellus is still rolling this contract out: keep only the Routes that its
// changelog has announced. The page states no lifetime for a key, so resending
// stops at 24 hours. It calls resending always safe, so a renewed token is allowed.
func Vellus() Profile {
	return Profile{
		Name: "vellus",
		Routes: []string{
			"POST /v2/payment",
			"PUT /v2/payment/reverse",
			"POST /v2/payment/recharge",
			"POST /v2/payment/recharge/{rechargeId}/cancel",
		},
		KeyRule:               KeyRule{Min: 8, Max: 128, Symbols: "_:-"},
		KeyTTL:                24 * time.Hour,
		KeyOutlivesCredential: true,
		ReplayHeaders:         []string{"Idempotent-Replayed"},
		Classify:              classifyVellus,
		Confirms:              func(a Answer) bool { return isEmpty(a) || isJSON(a) },
	}
}

func classifyVellus(a Answer) Verdict {
	switch {
	case a.Status >= 500 && a.Replayed, a.Status == http.StatusInternalServerError && a.InDoubt:
		return CannotTell // the page says to ask support: the acquirer may have acted
	case a.Status/100 != 4:
		return Undecided
	}
	// The page does not say which member holds the code. Missing this one would
	// report a failure for a key that may have paid, so look in the whole body.
	const reused = "IDEMPOTENCY_KEY_REUSED"
	switch p := ParseProblem(a.Body); {
	case p.HasCode(reused), a.Status == http.StatusUnprocessableEntity && mentions(a, reused):
		return Mismatch
	case p.HasCode("IDEMPOTENCY_OPERATION_IN_PROGRESS"), a.Status == http.StatusConflict && !a.Replayed:
		return InProgress
	case p.HasCode("IDEMPOTENCY_KEY_REQUIRED"), p.HasCode("IDEMPOTENCY_KEY_INVALID_FORMAT"):
		return Refused
	}
	return Undecided
}
