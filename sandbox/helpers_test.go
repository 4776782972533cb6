package sandbox_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/sandbox"
)

const (
	payment      = "/v2/payment"
	payouts      = "/v1/payouts"
	appointments = "/api/salons/s1/appointments"
	customers    = "/api/salons/s1/customers"

	key      = "key-0001"
	otherKey = "key-0002"
	order    = `{"order":"42"}`
	changed  = `{"order":"43"}`
)

// client is a plain HTTP client that never retries.
type client struct {
	*sandbox.Provider
	t          *testing.T
	transport  http.RoundTripper
	url        string
	credential string
	timeout    time.Duration
}

func newClient(t *testing.T, p *sandbox.Provider) client {
	t.Cleanup(p.Close)
	return client{p, t, p.Transport(), sandbox.URL, "token", time.Hour}
}

// bubble runs test against a new provider, on a fake clock.
func bubble(t *testing.T, name string, create func() *sandbox.Provider, test func(*testing.T, client)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newClient(t, create())) })
	})
}

func (c client) as(credential string) client   { c.credential = credential; return c }
func (c client) within(d time.Duration) client { c.timeout = d; return c }

func (c client) post(path, body string, keys ...string) result {
	return c.send(c.t.Context(), http.MethodPost, path, body, keys...)
}

func (c client) get(path string) result { return c.send(c.t.Context(), http.MethodGet, path, "") }

func (c client) send(ctx context.Context, method, path, body string, keys ...string) result {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	req.GetBody = nil // or net/http resends by itself
	req.Header.Set("Authorization", "Bearer "+c.credential)
	req.Header.Set("X-Api-Key", c.credential)
	req.Header["Idempotency-Key"] = keys

	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return result{t: c.t, err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return result{c.t, resp.StatusCode, resp.Header, string(data), err}
}

// leaveRunning starts a write that takes d, and gives up on it after a second.
func (c client) leaveRunning(d time.Duration, path string) {
	c.t.Helper()
	c.Script(sandbox.Slow(d))
	require.ErrorIs(c.t, c.within(time.Second).post(path, order, key).err, context.DeadlineExceeded)
}

func (c client) wantEffects(n int) {
	c.t.Helper()
	require.Len(c.t, c.Ledger(), n)
}

type result struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	err    error
}

func (r result) is(status int) result {
	r.t.Helper()
	require.NoError(r.t, r.err)
	require.Equal(r.t, status, r.status, r.body)
	return r
}

func (r result) isProblem(status int, code string) result {
	r.t.Helper()
	assert.Equal(r.t, code, r.is(status).field("code"))
	assert.NotEmpty(r.t, r.field("title"))
	assert.Contains(r.t, r.header.Get("Content-Type"), "application/problem+json")
	return r
}

// replays checks that r is first again, and that only r carries the marker.
func (r result) replays(first result, marker string) {
	r.t.Helper()
	assert.Equal(r.t, first.body, r.is(first.status).body)
	assert.Equal(r.t, first.header.Get("Location"), r.header.Get("Location"))
	assert.Equal(r.t, "true", r.header.Get(marker))
	assert.Empty(r.t, first.header.Get(marker))
}

func (r result) field(name string) string { return sandbox.Effect{Body: []byte(r.body)}.Field(name) }

// ids returns the IDs in a list.
func (r result) ids() (ids []string) {
	r.t.Helper()
	var list []struct{ ID string }
	require.NoError(r.t, json.Unmarshal([]byte(r.is(http.StatusOK).body), &list))
	for _, item := range list {
		ids = append(ids, item.ID)
	}
	return ids
}
