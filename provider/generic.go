package provider

import (
	"bytes"
	"net/http"
	"time"
)

// Generic describes an API that follows the IETF draft for the Idempotency-Key
// header, remembers a key for at least keyTTL, and honours it on the given
// [http.ServeMux] patterns, such as "POST /orders/{id}/pay".
//
// The key is sent unquoted, and is scoped to Authorization, X-Api-Key and Api-Key.
// A 409 means in progress. A 422 means a mismatch, unless the key is new and the
// body does not speak of idempotency: many APIs answer 422 to invalid input. In
// doubt, only a 4xx that is marked as a replay proves failure; set Rejects if your
// API proves more, and replace Classify to read 409 or 422 otherwise.
//
// A 5xx that is marked as a replay is [CannotTell]; any other is sent again, so the
// API must not run a key twice after an error that followed an effect.
// A 2xx with an HTML page or broken JSON is unclear; set Confirms to nil to take any 2xx.
func Generic(keyTTL time.Duration, routes ...string) Profile {
	return Profile{
		Name:          "generic",
		Routes:        routes,
		KeyTTL:        keyTTL,
		Scope:         []string{"X-Api-Key", "Api-Key"},
		ReplayHeaders: []string{"Idempotent-Replayed", "Idempotency-Replayed"},
		Classify:      classifyGeneric,
		Confirms:      genericConfirms,
	}
}

// genericConfirms takes any body but broken JSON, or HTML as from a login screen or a firewall.
func genericConfirms(a Answer) bool {
	switch body := trim(a.Body); {
	case bytes.HasPrefix(body, []byte("{")):
		return isJSON(a)
	case bytes.HasPrefix(body, []byte("<")):
		return !mentions(a, "<html") && !mentions(a, "<!doctype html")
	}
	return true
}

func classifyGeneric(a Answer) Verdict {
	if a.Status == http.StatusUnprocessableEntity && !a.Replayed && (!a.OwnKey || a.InDoubt || mentions(a, "idempoten")) {
		return Mismatch
	}
	return classifyStored(a)
}

// classifyStored is for an API that marks its stored answers, and answers 409 while it has none yet.
func classifyStored(a Answer) Verdict {
	switch {
	case a.Replayed && a.Status >= 500:
		return CannotTell // every resend would get the same
	case !a.Replayed && a.Status == http.StatusConflict:
		return InProgress
	}
	return Undecided
}
