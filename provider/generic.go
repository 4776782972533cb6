package provider

import (
	"net/http"
	"time"
)

// Generic describes an API that follows the IETF draft for the Idempotency-Key
// header, remembers a key for at least keyTTL, and honours it on the given
// [http.ServeMux] patterns, such as "POST /orders/{id}/pay".
//
// The key is sent unquoted and is scoped to the bearer token. A 409 means in
// progress. A 422 means a mismatch, unless the key is new and the body does not
// speak of idempotency: many APIs answer 422 to invalid input. In doubt, only a 4xx
// that is marked as a replay proves failure; set Rejects if your API proves more.
func Generic(keyTTL time.Duration, routes ...string) Profile {
	return Profile{
		Name:          "generic",
		Routes:        routes,
		KeyTTL:        keyTTL,
		ReplayHeaders: []string{"Idempotent-Replayed", "Idempotency-Replayed"},
		Classify:      classifyGeneric,
	}
}

func classifyGeneric(a Answer) Verdict {
	switch {
	case a.Replayed:
		return Undecided
	case a.Status == http.StatusConflict:
		return InProgress
	case a.Status == http.StatusUnprocessableEntity && (!a.OwnKey || a.InDoubt || mentions(a, "idempoten")):
		return Mismatch
	}
	return Undecided
}
