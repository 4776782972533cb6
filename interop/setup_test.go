package interop

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	operation   = "order-42/charge"
	paymentPath = "/v2/payment"
	paymentBody = `{"amount":1590,"sellerId":"s1","buyerId":"b1"}`
)

// config has short waits, a pool of its own, and no credential.
func config(t *testing.T, baseURL string) saferetry.Config {
	base := &http.Transport{}
	t.Cleanup(base.CloseIdleConnections)
	return saferetry.Config{
		BaseURL: baseURL, Store: keystore.NewMemory(), Base: base,
		Retry: saferetry.RetryPolicy{InitialWait: time.Millisecond, MaxWait: 10 * time.Millisecond, MaxElapsed: time.Minute},
	}
}

// withToken and oneAttempt change a config. With one attempt to a call, each fault
// reaches the client on top, whose own retries then run.
func withToken(c *saferetry.Config)  { c.Credential = saferetry.Static("token") }
func oneAttempt(c *saferetry.Config) { c.Retry.MaxAttempts = 1 }

func newTransport(t *testing.T, p provider.Profile, baseURL string, changes ...func(*saferetry.Config)) *saferetry.Transport {
	t.Helper()
	c := config(t, baseURL)
	for _, change := range changes {
		change(&c)
	}
	transport, err := saferetry.NewTransport(p, c)
	require.NoError(t, err)
	return transport
}

func listen(t *testing.T, p *sandbox.Provider) (*sandbox.Provider, string) {
	t.Helper()
	t.Cleanup(p.Close)
	url, err := p.Listen(0)
	require.NoError(t, err)
	return p, url
}

func named(t *testing.T) context.Context { return saferetry.WithOperation(t.Context(), operation) }

type answer struct {
	saferetry.Info
	status int
	body   string
}

// post sends JSON, with headers given as name and value in turn.
func post(ctx context.Context, rt http.RoundTripper, url, body string, header ...string) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	info, _ := saferetry.InfoOf(resp)
	return answer{info, resp.StatusCode, string(text)}, err
}

func requireCounts(t *testing.T, p interface{ Counts() (int, int) }, requests, effects int) {
	t.Helper()
	gotRequests, gotEffects := p.Counts()
	require.Equal(t, effects, gotEffects, "effects")
	require.Equal(t, requests, gotRequests, "requests")
}
