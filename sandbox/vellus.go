package sandbox

import (
	"net/http"
	"regexp"
	"strings"
)

// NewVellus returns a fake of Vellus Payments, which wants a bearer token:
//
//	POST /v2/payment                               key required
//	PUT  /v2/payment/reverse                       key required
//	POST /v2/payment/recharge                      key required
//	POST /v2/payment/recharge/{rechargeId}/cancel  key required
//	GET  /v2/payment/transactions
//
// Whatever an operation answers is stored under its key, a 500 too. Where the
// page is silent, all tokens share one account's keys, and a key lasts 24 hours.
func NewVellus() *Provider { return newProvider(&vellus) }

var vellus = contract{
	routes: []route{
		vellusWrite(http.MethodPost, "/v2/payment", KindPayment, http.StatusCreated),
		vellusWrite(http.MethodPut, "/v2/payment/reverse", KindReversal, http.StatusOK),
		vellusWrite(http.MethodPost, "/v2/payment/recharge", KindRecharge, http.StatusCreated),
		vellusWrite(http.MethodPost, "/v2/payment/recharge/*/cancel", KindRechargeCancel, http.StatusOK),
		{method: http.MethodGet, pattern: "/v2/payment/transactions", run: func(c *call) answer {
			return c.list("application/json", c.provider.resources[vellusTransactions], "")
		}},
	},
	credential:  bearerToken,
	errorAnswer: vellusError,
	checkKey:    vellusCheckKey,
	repeat:      vellusRepeat,
	settle:      vellusSettle,
}

var (
	vellusKeyFormat    = regexp.MustCompile(`^[A-Za-z0-9_:-]+$`)
	vellusTransactions = label{}
)

// vellusWrite describes a route that adds a transaction. It accepts a reversal
// or a cancellation of any ID, any number of times, so that a duplicate shows
// in the ledger instead of hiding behind a rejection.
func vellusWrite(method, pattern string, kind Kind, status int) route {
	return route{
		method: method, pattern: pattern, kind: kind, keyed: true,
		decline:  rejection{http.StatusPaymentRequired, "PAYMENT_DECLINED", "The acquirer declined the operation."},
		validate: positive("amount"),
		run: func(c *call) answer {
			transaction := c.create()
			if kind == KindRechargeCancel {
				transaction.setText("rechargeId", c.params[0])
			}
			c.provider.resources.file(vellusTransactions, transaction)
			return newAnswer(status, "application/json", encode(transaction))
		},
	}
}

func vellusError(r rejection) answer {
	code := strings.ToUpper(r.code)
	return newAnswer(r.status, "application/problem+json",
		encode(problemDetails{Type: URL + "/errors/" + code, Title: r.title, Status: r.status, Code: code}))
}

func vellusCheckKey(values []string) *rejection {
	key := strings.Join(values, ",")
	switch {
	case len(values) == 0:
		return &rejection{http.StatusBadRequest, "IDEMPOTENCY_KEY_REQUIRED", "The Idempotency-Key header is required."}
	case len(key) < 8 || len(key) > 128 || !vellusKeyFormat.MatchString(key):
		return &rejection{http.StatusBadRequest, "IDEMPOTENCY_KEY_INVALID_FORMAT", "The key must be 8 to 128 letters, digits, _, : or -."}
	}
	return nil
}

func vellusRepeat(e *entry, sameRequest bool) (answer, bool) {
	switch {
	case !sameRequest:
		return vellusError(rejection{http.StatusUnprocessableEntity, "IDEMPOTENCY_KEY_REUSED", "The key was used for another request."}), false
	case e.stored == nil:
		inProgress := rejection{http.StatusConflict, "IDEMPOTENCY_OPERATION_IN_PROGRESS", "The original request has not finished."}
		return vellusError(inProgress).with("Retry-After", "1"), false
	}
	return e.stored.with("Idempotent-Replayed", "true"), false
}

func vellusSettle(e *entry, o outcome) bool {
	e.stored = new(o.answer)
	if o.crashed {
		e.stored = new(vellusError(internalError))
	}
	return true
}
