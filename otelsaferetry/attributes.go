package otelsaferetry

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
)

// Attributes with few values, fit for metrics.
const (
	providerKey   = attribute.Key("saferetry.provider")
	routeKey      = attribute.Key("saferetry.route")
	recoveringKey = attribute.Key("saferetry.recovering")
	outcomeKey    = attribute.Key("saferetry.outcome")
	verdictKey    = attribute.Key("saferetry.verdict")
	stateKey      = attribute.Key("saferetry.state")
	methodKey     = attribute.Key("http.request.method")
)

// Attributes for spans only.
const (
	operationKey   = attribute.Key("saferetry.operation.id")
	idempotencyKey = attribute.Key("saferetry.idempotency_key")
	attemptKey     = attribute.Key("saferetry.attempt")
	attemptsKey    = attribute.Key("saferetry.attempts")
	replayedKey    = attribute.Key("saferetry.replayed")
	waitKey        = attribute.Key("saferetry.wait_seconds")
	statusKey      = attribute.Key("http.response.status_code")
	errorTypeKey   = attribute.Key("error.type")
)

// labels returns the attributes that say what kind of call this is, and then more.
func labels(e *saferetry.Event, more ...attribute.KeyValue) []attribute.KeyValue {
	attrs := append(make([]attribute.KeyValue, 0, 4+len(more)),
		providerKey.String(e.Provider), methodKey.String(knownMethod(e.Method)), recoveringKey.Bool(e.Recovering))
	if e.Route != "" {
		attrs = append(attrs, routeKey.String(e.Route))
	}
	return append(attrs, more...)
}

// identity returns the attributes that name the operation, as far as they are known.
func identity(e *saferetry.Event) (attrs []attribute.KeyValue) {
	if e.ID != "" {
		attrs = append(attrs, operationKey.String(e.ID))
	}
	if e.Key != "" {
		attrs = append(attrs, idempotencyKey.String(e.Key))
	}
	return attrs
}

// knownMethod bounds the method, which the caller may take from anywhere.
func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace:
		return method
	}
	return "_OTHER"
}

var causes = []struct {
	err  error
	name string
}{
	{saferetry.ErrKeyExpired, "key_expired"},
	{saferetry.ErrCredentialChanged, "credential_changed"},
	{saferetry.ErrMismatch, "mismatch"},
	{context.Canceled, "canceled"},
	{context.DeadlineExceeded, "timeout"},
}

// errorType names what went wrong in one word. An error's own text is never used,
// since a Base transport or a credential callback may have put anything in it.
func errorType(e *saferetry.Event) string {
	for _, c := range causes {
		if errors.Is(e.Err, c.err) {
			return c.name
		}
	}
	switch {
	case e.Status >= http.StatusMultipleChoices:
		return strconv.Itoa(e.Status)
	case e.Verdict == provider.Busy:
		return "not_sent"
	case e.Kind == saferetry.AttemptEnded && e.Err != nil:
		return "answer_lost"
	}
	return "_OTHER"
}
