package sandbox

import (
	"net/http"
	"strings"
	"time"
)

// NewPegaVez returns a fake of Pega Vez, which wants a bearer token. Under
// /api/salons/{salonId}, for any salon:
//
//	POST /appointments                  key optional
//	POST /customers                     key optional
//	GET  /appointments/{id}
//	GET  /customers/{id}
//	GET  /appointments?date=2030-01-31  the sandbox's own path
//	GET  /customers?phone=%2B55...      the sandbox's own path
//	POST /appointments/{id}/reschedule  the sandbox's own path; {"startsAt": "..."}
//	POST /appointments/{id}/cancel      the sandbox's own path
//	POST /appointments/{id}/status      the sandbox's own path; {"status": "confirmed"}
//
// A key belongs to one token and lasts 24 hours; a salon's resources are the
// same for every token. Appointments that share "professionalId" and "startsAt"
// (RFC 3339) conflict; one without "startsAt" conflicts with none.
func NewPegaVez() *Provider { return newProvider(&pegaVez) }

const (
	pegaVezJSON     = "application/json; charset=utf-8"
	pegaVezTakeover = 2 * time.Minute
)

var pegaVez = contract{
	routes:           salonRoutes,
	credential:       bearerToken,
	errorAnswer:      pegaVezError,
	keyPerCredential: true,
	checkKey:         pegaVezCheckKey,
	repeat:           pegaVezRepeat,
	settle:           pegaVezSettle,
}

func pegaVezError(r rejection) answer {
	problemType := "about:blank"
	if r.status == http.StatusConflict {
		problemType = "https://tools.ietf.org/html/rfc9110#section-15.5.10"
	}
	return newAnswer(r.status, "application/problem+json; charset=utf-8", encode(problemDetails{
		Type: problemType, Title: r.title, Status: r.status, Code: r.code,
		TraceID: "00-00000000000000000000000000000001-0000000000000001-01",
	}))
}

func pegaVezCheckKey(values []string) *rejection {
	if len(values) == 0 {
		return nil
	}
	key := values[0]
	invisible := func(r rune) bool { return r < '!' || r > '~' }
	if len(values) > 1 || key == "" || len(key) > 255 || strings.ContainsFunc(key, invisible) {
		return &rejection{http.StatusBadRequest, "idempotency_key_invalid", "The key must be 1 to 255 visible ASCII characters, in one header."}
	}
	return nil
}

func pegaVezRepeat(e *entry, sameRequest bool) (a answer, takeOver bool) {
	switch {
	case !sameRequest:
		return pegaVezError(rejection{http.StatusUnprocessableEntity, "idempotency_mismatch", "The key was used for another operation."}), false
	case e.stored != nil:
		return e.stored.with("Idempotency-Replayed", "true"), false
	case time.Since(e.started) < pegaVezTakeover:
		return pegaVezError(rejection{http.StatusConflict, "idempotency_in_progress", "A request with this key is still in progress."}), false
	case e.wrote:
		return pegaVezError(rejection{http.StatusConflict, "idempotency_unknown_result", "The operation was written, but its response was lost."}), false
	}
	return answer{}, true
}

func pegaVezSettle(e *entry, o outcome) bool {
	if o.crashed {
		e.wrote = o.wrote
		return true // in progress, until pegaVezRepeat finds that the time is up
	}
	e.stored = new(o.answer)
	status := o.answer.status
	return status < http.StatusInternalServerError && status != http.StatusConflict && status != http.StatusTooManyRequests
}
