package interop

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

// retryableOnTop has go-retryablehttp's default policy: four retries after any error.
func retryableOnTop(t *testing.T, url string) http.RoundTripper {
	c := retryablehttp.NewClient()
	c.HTTPClient = &http.Client{Transport: newTransport(t, provider.Vellus(), url, withToken, oneAttempt)}
	c.Logger, c.RetryWaitMin, c.RetryWaitMax = nil, time.Millisecond, time.Millisecond
	return c.StandardClient().Transport
}

func TestRetryableOnTopPaysOnceWithAnOperationID(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Script(sandbox.ResetAfter(), sandbox.Unavailable(), sandbox.CutBody())
	a, err := post(named(t), retryableOnTop(t, url), url+paymentPath, paymentBody)
	require.NoError(t, err)
	require.True(t, a.Replayed)
	requireCounts(t, vellus, 4, 1)
}

func TestRetryableOnTopPaysOnceWithAKey(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Script(sandbox.ResetAfter())
	_, err := post(t.Context(), retryableOnTop(t, url), url+paymentPath, paymentBody, "Idempotency-Key", "order-42")
	require.NoError(t, err)
	requireCounts(t, vellus, 2, 1)
}

func TestRetryableOnTopCannotResendAnUnknownOperation(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Script(sandbox.CrashAfter())
	_, err := post(named(t), retryableOnTop(t, url), url+paymentPath, paymentBody)
	require.ErrorIs(t, err, saferetry.ErrUnknown)
	requireCounts(t, vellus, 2, 1)
}
