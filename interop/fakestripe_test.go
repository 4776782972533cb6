package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
)

// stripeFault is what goes wrong with one request to the fake.
type stripeFault int

const (
	noFault       stripeFault = iota
	loseAnswer                // the request runs, then the connection drops
	crashAfter                // the charge is made, and a 500 is stored under its key
	lockTimeout               // 429, before the key is looked up
	keyInUse                  // 409
	revokedAPIKey             // 401, before the key is looked up
)

type stripeAnswer struct {
	request string
	status  int
	body    string
}

// fakeStripe keeps keys as docs.stripe.com/error-low-level describes: by account,
// with the result of whatever began to run.
type fakeStripe struct {
	url string

	mu       sync.Mutex
	faults   []stripeFault
	stored   map[[2]string]stripeAnswer
	requests []http.Header
	charges  int
}

func newFakeStripe(t *testing.T, faults ...stripeFault) *fakeStripe {
	f := &fakeStripe{faults: faults, stored: map[[2]string]stripeAnswer{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/payment_intents", f)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fakeStripe) Counts() (requests, effects int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.requests), f.charges
}

// sent returns one header of each request so far.
func (f *fakeStripe) sent(name string) (values []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range f.requests {
		values = append(values, h.Get(name))
	}
	return values
}

func (f *fakeStripe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, r.Header.Clone())
	fault := noFault
	if len(f.faults) > 0 {
		fault, f.faults = f.faults[0], f.faults[1:]
	}
	a := f.answer(w.Header(), r.Header, string(body), fault)
	if fault == loseAnswer {
		panic(http.ErrAbortHandler)
	}
	if a.status == http.StatusInternalServerError {
		w.Header().Set("Stripe-Should-Retry", "false")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	fmt.Fprint(w, a.body)
}

func (f *fakeStripe) answer(out, in http.Header, body string, fault stripeFault) stripeAnswer {
	form, _ := url.ParseQuery(body)
	key := [2]string{in.Get("Stripe-Account") + "|" + in.Get("Stripe-Context"), in.Get("Idempotency-Key")}
	a, known := f.stored[key]
	switch {
	case fault == revokedAPIKey, in.Get("Authorization") == "":
		return stripeError(http.StatusUnauthorized, "invalid_request_error", "api_key_expired")
	case fault == lockTimeout:
		out.Set("Stripe-Should-Retry", "true")
		return stripeError(http.StatusTooManyRequests, "invalid_request_error", "lock_timeout")
	case !form.Has("amount"):
		return stripeError(http.StatusBadRequest, "invalid_request_error", "parameter_missing")
	case fault == keyInUse:
		return stripeError(http.StatusConflict, "idempotency_error", "idempotency_key_in_use")
	case known && a.request != body:
		return stripeError(http.StatusBadRequest, "idempotency_error", "")
	case known:
		out.Set("Idempotent-Replayed", "true")
		return a
	case form.Get("payment_method") == declinedCard:
		a = stripeError(http.StatusPaymentRequired, "card_error", "card_declined")
	case fault == crashAfter:
		f.charges++
		a = stripeError(http.StatusInternalServerError, "api_error", "")
	default:
		f.charges++
		a = stripeAnswer{status: http.StatusOK, body: fmt.Sprintf(`{"id":"pi_%d","object":"payment_intent","status":"succeeded"}`, f.charges)}
	}
	if a.request = body; key[1] != "" {
		f.stored[key] = a
	}
	return a
}

func stripeError(status int, kind, code string) stripeAnswer {
	return stripeAnswer{status: status, body: fmt.Sprintf(`{"error":{"type":%q,"code":%q,"message":"No."}}`, kind, code)}
}
