package otelsaferetry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

const callSpan, attemptSpan = "saferetry vellus POST /v2/payment", "saferetry attempt"

func TestSpansTellTheStory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.vellus.Script(sandbox.RefuseDial(), sandbox.StallBefore(), sandbox.Unavailable(), sandbox.ResetAfter())
		ctx, parent := r.otel.TracerProvider.Tracer("app").Start(t.Context(), "checkout")
		result, err := r.payments().Create(ctx, "order-42/charge", payment)
		require.NoError(t, err)
		require.True(t, parent.IsRecording(), "the caller's span is the caller's to end")
		parent.End()

		calls := r.named(callSpan)
		require.Len(t, calls, 1)
		call := calls[0]
		assert.Equal(t, parent.SpanContext(), call.Parent())
		assert.Equal(t, codes.Unset, call.Status().Code)
		assert.Len(t, call.Events(), 4, "one for each wait")
		assert.Equal(t, map[string]string{
			"saferetry.provider": "vellus", "saferetry.route": "POST /v2/payment", "http.request.method": "POST",
			"saferetry.operation.id": "order-42/charge", "saferetry.idempotency_key": result.Key,
			"saferetry.outcome": "succeeded", "saferetry.attempts": "5", "saferetry.replayed": "true",
			"saferetry.recovering": "false", "http.response.status_code": "201",
		}, attrs(call.Attributes()))

		var story []string
		for _, s := range r.named(attemptSpan) {
			assert.Equal(t, call.SpanContext(), s.Parent())
			a := attrs(s.Attributes())
			story = append(story, fmt.Sprint(a["saferetry.attempt"], " ", a["saferetry.verdict"], " ", s.Status().Code, " ", a["error.type"]))
		}
		assert.Equal(t, []string{
			"1 busy Error not_sent", "2 unclear Error timeout", "3 unclear Error 503", "4 unclear Error answer_lost", "5 done Unset ",
		}, story)
	})
}

func TestSpanOfAnUnknownResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.vellus.Script(sandbox.CrashAfter())
		_, err := r.payments().Create(t.Context(), "order-42/charge", payment)
		require.ErrorIs(t, err, saferetry.ErrUnknown)
		call := r.named(callSpan)[0]
		assert.Equal(t, codes.Error, call.Status().Code)
		assert.Equal(t, "unknown", call.Status().Description)
		assert.Equal(t, "500", attrs(call.Attributes())["error.type"])
	})
}

func TestAnotherHookKeepsItsOwnSpans(t *testing.T) {
	r := newRig(t)
	ours := r.config.Hook
	var theirs []trace.Span
	r.config.Hook = func(ctx context.Context, e saferetry.Event) context.Context {
		if ctx = ours(ctx, e); e.Kind == saferetry.CallStarted {
			var span trace.Span
			ctx, span = r.otel.TracerProvider.Tracer("app").Start(ctx, "theirs")
			theirs = append(theirs, span)
		}
		return ctx
	}
	_, err := r.payments().Create(t.Context(), "order-42/charge", payment)
	require.NoError(t, err)
	require.True(t, theirs[0].IsRecording())
	theirs[0].End()
	assert.Len(t, r.named(callSpan), 1)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestNoSecretIsExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var sent, asked int
		r.config.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if sent++; sent%2 == 1 { // a careless wrapper, whose errors quote the request
				return nil, fmt.Errorf("%s with %v", req.URL, req.Header)
			}
			return r.vellus.Transport().RoundTrip(req)
		})
		r.config.Credential = func(context.Context) (string, error) {
			if asked++; asked == 1 {
				return "", errors.New("refresh token SECRET-refresh was refused")
			}
			return "SECRET-token", nil
		}
		r.vellus.Script(sandbox.DeclineAs(http.StatusPaymentRequired, "SECRET-code", "SECRET-title"))
		client := &http.Client{Transport: r.payments().Transport()}
		for i, call := range []string{"POST /v2/payment", "POST /v2/payment", "POST /v2/payment", "POST /SECRET-path", "GET /SECRET-path", "SECRET /x"} {
			method, path, _ := strings.Cut(call, " ")
			ctx := t.Context()
			if path == "/v2/payment" {
				ctx = saferetry.WithOperation(ctx, fmt.Sprint("order-", i))
			}
			req, err := http.NewRequestWithContext(ctx, method, "https://SECRET-user:SECRET-password@sandbox.invalid"+path+"?card=SECRET-query",
				strings.NewReader(`{"amount":1,"sellerId":"s","buyerId":"SECRET-body"}`))
			require.NoError(t, err)
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("X-Signature", "SECRET-header")
			if resp, err := client.Do(req); err == nil {
				resp.Body.Close()
			}
		}
		require.Len(t, r.named(callSpan), 3)
		require.Len(t, r.vellus.Ledger(), 1)
		require.Equal(t, "SECRET-query", r.vellus.Requests()[0].Query.Get("card"))

		var metrics metricdata.ResourceMetrics
		require.NoError(t, r.reader.Collect(t.Context(), &metrics))
		for _, data := range []any{tracetest.SpanStubsFromReadOnlySpans(r.spans.Ended()), metrics} {
			exported, err := json.Marshal(data)
			require.NoError(t, err)
			require.Contains(t, string(exported), "POST /v2/payment")
			assert.NotContains(t, strings.ToUpper(string(exported)), "SECRET")
		}
	})
}

// overSockets sends one payment, whose first answer is lost, through the client that wrap builds.
func overSockets(r *rig, build func(wrap func(http.RoundTripper) http.RoundTripper) http.RoundTripper) {
	url, err := r.vellus.Listen(0)
	require.NoError(r, err)
	base := &http.Transport{}
	defer base.CloseIdleConnections()
	r.config.BaseURL, r.config.Base, r.config.Retry.InitialWait = url, base, time.Millisecond
	r.vellus.Script(sandbox.ResetAfter())
	client := &http.Client{Transport: build(func(rt http.RoundTripper) http.RoundTripper {
		return otelhttp.NewTransport(rt, otelhttp.WithTracerProvider(r.otel.TracerProvider), otelhttp.WithPropagators(propagation.TraceContext{}),
			otelhttp.WithSpanNameFormatter(func(string, *http.Request) string { return "otelhttp" }))
	})}
	req, err := http.NewRequestWithContext(saferetry.WithOperation(r.Context(), "order-42/charge"), http.MethodPost, url+"/v2/payment",
		strings.NewReader(`{"amount":1,"sellerId":"s","buyerId":"b"}`))
	require.NoError(r, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	require.NoError(r, err)
	require.NoError(r, resp.Body.Close())
	info, _ := saferetry.InfoOf(resp)
	require.Equal(r, 2, info.Attempts)
	require.Len(r, r.vellus.Ledger(), 1)
}

func TestOtelhttpAsBase(t *testing.T) {
	r := newRig(t)
	overSockets(r, func(wrap func(http.RoundTripper) http.RoundTripper) http.RoundTripper {
		r.config.Base = wrap(r.config.Base)
		return r.payments().Transport()
	})
	attempts, sends := r.named(attemptSpan), r.named("otelhttp")
	require.Len(t, sends, 2)
	for i, send := range sends {
		assert.Equal(t, attempts[i].SpanContext(), send.Parent())
		assert.Contains(t, r.vellus.Requests()[i].Header.Get("Traceparent"), send.SpanContext().SpanID().String())
	}
}

func TestOtelhttpOnTop(t *testing.T) {
	r := newRig(t)
	overSockets(r, func(wrap func(http.RoundTripper) http.RoundTripper) http.RoundTripper {
		return wrap(r.payments().Transport())
	})
	outer := r.named("otelhttp")
	require.Len(t, outer, 1)
	assert.Equal(t, outer[0].SpanContext(), r.named(callSpan)[0].Parent())
	assert.Len(t, r.named(attemptSpan), 2)
	for _, req := range r.vellus.Requests() {
		assert.Contains(t, req.Header.Get("Traceparent"), outer[0].SpanContext().SpanID().String())
	}
}

func TestOtelhttpAsBaseKeepsTheProofOfNotSending(t *testing.T) {
	r := newRig(t)
	r.config.Base, r.config.Retry.MaxAttempts = otelhttp.NewTransport(r.config.Base), 1
	r.vellus.Script(sandbox.RefuseDial())
	_, err := r.payments().Create(t.Context(), "order-42/charge", payment)
	assert.ErrorIs(t, err, saferetry.ErrFailed)
}
