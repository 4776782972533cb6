package saferetry_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

const bodyLimit = 10 << 20 // the default

func TestBadConfigNamesItsCause(t *testing.T) {
	for name, tc := range map[string]struct {
		set   setting
		cause string
	}{
		"no store":       {func(c *saferetry.Config) { c.Store = nil }, "Config.Store"},
		"no base URL":    {baseURL(""), "Config.BaseURL"},
		"no scheme":      {baseURL("sandbox.invalid"), "https://"},
		"another scheme": {baseURL("ftp://sandbox.invalid"), "https://"},
		"userinfo":       {baseURL("https://me:" + hush + "@sandbox.invalid"), "Config.Credential"},
		"query":          {baseURL(sandbox.URL + "?key=" + hush), "query"},
		"plain http":     {baseURL("http://sandbox.invalid"), "plain http"},
		"not loopback":   {baseURL("http://localhost.invalid"), "plain http"},
		"negative wait":  {func(c *saferetry.Config) { c.Retry.MaxWait = -time.Second }, "negative"},
		"no unit":        {func(c *saferetry.Config) { c.Retry.AttemptTimeout = 15 }, "time.Second"},
		"negative limit": {func(c *saferetry.Config) { c.MaxRequestBytes = -1 }, "limit"},
		"bad route":      {func(c *saferetry.Config) { c.Routes = []string{"POST /{"} }, "route"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, onXfin)
			tc.set(&r.config)
			_, err := saferetry.NewTransport(r.profile, r.config)
			require.ErrorContains(t, err, tc.cause)
			require.NotContains(t, err.Error(), hush)
		})
	}
}

func TestPlainHTTPIsForLoopbackOrByConsent(t *testing.T) {
	for _, address := range []string{"http://127.0.0.1:1", "http://LOCALHOST", "http://[::1]:1"} {
		subBubble(t, address, onXfin, func(_ *testing.T, r *rig) { // in memory, whatever the host
			r.expect(r.with(baseURL(address)).pay(), toldSuccess, 1)
		})
	}
	subBubble(t, "elsewhere", onXfin, func(_ *testing.T, r *rig) {
		plain := r.with(baseURL("http://sandbox.invalid"), ownCredential)
		req := plain.order(orderID, 100)
		req.Header["x-api-key"] = []string{firstToken}
		r.expectUntouched(plain.do(req), "plain http")
		r.expect(plain.with(token(firstToken), func(c *saferetry.Config) { c.AllowPlainHTTP = true }).pay(), toldSuccess, 1)
	})
}

func TestBadOperationIDIsRefused(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		longest := strings.Repeat("x", saferetry.MaxIDLength)
		for id, cause := range map[string]string{"": "empty", " ": "empty", longest + "x": "limit", "a\x00b": "control", "\xff": "UTF-8", "a ": "space"} {
			r.expectUntouched(r.do(r.order("", 100).WithContext(saferetry.WithOperation(t.Context(), id))), cause)
			r.expectUntouched(r.resume(id), cause)
		}
		r.expect(r.do(r.order(longest, 100)), toldSuccess, 1)
		r.expect(r.do(r.order("pedido nº 42/ação", 100)), toldSuccess, 2)
	})
}

func TestKeyThatTheProviderWouldRefuseIsNotSent(t *testing.T) {
	for _, tc := range []struct {
		on   contract
		bad  [][]string
		good []string
	}{
		{onVellus, [][]string{{"1234567"}, {strings.Repeat("k", 129)}, {"order.42.charge"}}, []string{"a_b:c-12", strings.Repeat("k", 128)}},
		{onPegaVez, [][]string{{""}, {strings.Repeat("k", 256)}, {"a b"}, {"ação"}, {"a\nb"}, {"one", "two"}}, []string{"!", strings.Repeat("~", 255)}},
	} {
		subBubble(t, tc.on.profile.Name, tc.on, func(t *testing.T, r *rig) {
			send := func(values ...string) told {
				req := r.order("", 100)
				req.Header[keyHeader] = values
				return r.do(req)
			}
			for _, values := range tc.bad {
				r.expectUntouched(send(values...), keyHeader)
			}
			for i, key := range tc.good {
				r.expect(send(key), toldSuccess, i+1)
			}
			require.Equal(t, tc.good, r.keys())
		})
	}
}

// endless is a body that never ends, and counts what is done to it.
type endless struct{ read, closed int }

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	e.read += len(p)
	return len(p), nil
}

func (e *endless) Close() error {
	e.closed++
	return nil
}

func TestOverLargeRequestIsRefused(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		for length, mostRead := range map[int64]int{-1: bodyLimit + 1, bodyLimit + 1: 0} {
			body, req := &endless{}, r.order(orderID, 100)
			req.Body, req.ContentLength = body, length
			r.expectUntouched(r.do(req), "MaxRequestBytes")
			require.LessOrEqual(t, body.read, mostRead)
		}
		small := r.with(func(c *saferetry.Config) { c.MaxRequestBytes = int64(len(r.body(100))) })
		r.expectUntouched(small.do(r.order(orderID, 1000)), "MaxRequestBytes")
		r.expect(small.pay(), toldSuccess, 1)
	})
}

func TestBrokenRequestBodyIsRefused(t *testing.T) {
	bubble(t, onXfin, func(_ *testing.T, r *rig) {
		req := r.order(orderID, 100)
		req.Body = io.NopCloser(io.MultiReader(strings.NewReader("{"), iotest.ErrReader(errors.New("file vanished"))))
		r.expectUntouched(r.do(req), "file vanished")
		req.Body = io.NopCloser(strings.NewReader(""))
		r.expectUntouched(r.do(req), "ContentLength")
	})
}

func TestRequestBodyIsClosedOnEveryPath(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r = r.with(oneAttempt)
		broken := r.with(func(c *saferetry.Config) { c.Store = &spyStore{beforeSave: failSavesFrom(1)} })
		badHeader := r.order("bad header", 100)
		badHeader.Header.Set("X-Note", "a\nb")
		r.fake.Script(sandbox.Pass(), sandbox.ResetAfter())
		for i, tc := range []struct {
			on   *rig
			req  *http.Request
			want telling
		}{
			{r, r.order(orderID, 100), toldSuccess},
			{r, r.order(orderID, 100), toldSuccess},
			{r, r.order(orderID, 200), toldNoOutcome},
			{r, r.order("lost", 100), toldPending},
			{broken, r.order("no store", 100), toldPending},
			{r, r.within(0, r.order("no time", 100)), toldPending},
			{r, r.order(" ", 100), toldNoOutcome},
			{r, badHeader, toldNoOutcome},
			{r.with(func(c *saferetry.Config) { c.MaxRequestBytes = 1 }), r.order("too large", 100), toldNoOutcome},
			{r, r.request("unkeyed", http.MethodPost, "/other", "{}"), toldNoOutcome},
			{r, r.request("", http.MethodPost, "/other", "{}"), toldNo},
			{r, r.request("", http.MethodGet, "/other", "{}"), toldNo},
			{r, r.request("elsewhere", http.MethodPost, otherOrigins[0], "{}"), toldNoOutcome},
			{r, r.request("", http.MethodPost, otherOrigins[0], "{}"), toldNo},
		} {
			closer := &endless{}
			tc.req.Body = joinedBody{tc.req.Body, closer}
			require.Equal(t, tc.want, tc.on.do(tc.req).telling(), "call %d", i)
			require.Equal(t, 1, closer.closed, "call %d", i)
		}
		require.Len(t, r.fake.Ledger(), 2)
	})
}

type joinedBody struct {
	io.Reader
	io.Closer
}

// padded makes each of the fake's answers go on for ever.
func (r *rig) padded(padding *endless, declared int64) *rig {
	return r.with(via(tripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := r.fake.Transport().RoundTrip(req)
		if err == nil {
			resp.Body, resp.ContentLength = joinedBody{io.MultiReader(resp.Body, padding), padding}, declared
		}
		return resp, err
	})))
}

func TestOverLargeSuccessIsCutAndStaysASuccess(t *testing.T) {
	for name, declared := range map[string]int64{"no length": -1, "a terabyte": 1 << 40} {
		subBubble(t, name, onVellus, func(t *testing.T, r *rig) {
			padding := &endless{}
			for _, got := range []told{r.padded(padding, declared).pay(), r.pay()} {
				r.expect(got, toldSuccess, 1)
				require.ErrorIs(t, got.bodyErr, saferetry.ErrTruncated)
				require.Equal(t, bodyLimit, len(got.body))
			}
			require.LessOrEqual(t, padding.read, bodyLimit)
			require.Equal(t, 1, padding.closed)
		})
	}
}

func TestOverLargeErrorIsNeverTakenAsARejection(t *testing.T) {
	bubble(t, onPegaVez, func(_ *testing.T, r *rig) {
		r.always(sandbox.GatewayAfter(422, nil, `{"title":"`+strings.Repeat("x", 200)+`","code":"idempotency_mismatch"}`))
		r.expect(r.with(func(c *saferetry.Config) { c.MaxResponseBytes = 100 }).pay(), toldPending, 1)
	})
}
