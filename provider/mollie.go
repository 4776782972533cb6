package provider

import (
	"net/http"
	"time"
)

// Mollie describes version 2 of the Mollie API, where every POST takes a key and
// other methods ignore it. Mollie forgets a key after one hour.
//
// Mollie answers a reused key with a 400 and documents no code for it, so a 400 is
// a [Mismatch] unless saferetry made the key and the body does not speak of
// idempotency. Its page does not say whom a key belongs to, so the credential is
// pinned, nor which errors are stored, so in doubt only a marked 4xx proves failure.
//
// Sources: overview/api-idempotency.rst in github.com/mollie/api-documentation, and
// specs.yaml in github.com/mollie/openapi.
func Mollie() Profile {
	return Profile{
		Name:          "mollie",
		Routes:        []string{"POST /v2/{path...}"},
		KeyTTL:        time.Hour,
		ReplayHeaders: []string{"Idempotent-Replayed"},
		Classify:      classifyMollie,
		Confirms:      mollieConfirms,
	}
}

func classifyMollie(a Answer) Verdict {
	if a.Status == http.StatusBadRequest && (mentions(a, "idempoten") || !a.OwnKey && !a.Replayed) {
		return Mismatch
	}
	return classifyStored(a)
}

// mollieConfirms allows for actions, such as releasing an authorization, that answer with no body.
func mollieConfirms(a Answer) bool {
	return isJSON(a) || isEmpty(a) && (a.Status == http.StatusAccepted || a.Status == http.StatusNoContent)
}
