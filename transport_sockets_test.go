package saferetry_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// wired is a rig on real sockets.
type wired struct {
	*rig
	server       *httptest.Server
	base         *http.Transport
	opened, open atomic.Int32 // connections, as the server counts them
	refusing     atomic.Bool  // dials fail; the listener stays, so that no other server takes its port
}

var errRefusedDial = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

// serve starts a loopback server that runs until the test ends.
func (r *rig) serve(handler http.Handler, start func(*httptest.Server)) *wired {
	w := &wired{server: httptest.NewUnstartedServer(handler)}
	w.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			w.opened.Add(1)
			w.open.Add(1)
		case http.StateClosed:
			w.open.Add(-1)
		}
	}
	start(w.server)
	r.t.Cleanup(func() {
		r.fake.Close()
		w.server.CloseClientConnections()
		w.server.Close()
	})
	w.base = w.server.Client().Transport.(*http.Transport)
	w.base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if w.refusing.Load() {
			return nil, errRefusedDial
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	w.rig = r.with(baseURL(w.server.URL), via(w.base), func(c *saferetry.Config) {
		c.Retry = saferetry.RetryPolicy{InitialWait: time.Millisecond, MaxAttempts: 8}
	})
	return w
}

var (
	overHTTP1 = (*httptest.Server).Start
	overHTTP2 = func(s *httptest.Server) { s.EnableHTTP2 = true; s.StartTLS() }
)

// onEachProtocol serves the fake, behind front if that is not nil.
func onEachProtocol(t *testing.T, c contract, front func(http.Handler) http.Handler, test func(*testing.T, *wired)) {
	t.Parallel()
	for name, start := range map[string]func(*httptest.Server){"HTTP1": overHTTP1, "HTTP2": overHTTP2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c)
			var handler http.Handler = r.fake
			if front != nil {
				handler = front(handler)
			}
			test(t, r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				assert.Equal(t, name, fmt.Sprint("HTTP", req.ProtoMajor))
				handler.ServeHTTP(w, req)
			}), start))
		})
	}
}

// warm leaves a used connection in the pool.
func (w *wired) warm() {
	require.NoError(w.t, hear(w.base.RoundTrip(w.request("", http.MethodGet, "/", ""))).err)
}

func (r *rig) writes() (n int) {
	for _, req := range r.fake.Requests() {
		if req.IsWrite() {
			n++
		}
	}
	return n
}

// shortAttempts is for tests in which an attempt must time out. A slow machine only adds attempts.
func shortAttempts(c *saferetry.Config) {
	c.Retry.AttemptTimeout, c.Retry.MaxAttempts = 500*time.Millisecond, 40
}

func TestSocketFaultsEndInOneEffectAndAWholeAnswer(t *testing.T) {
	onEachProtocol(t, onPegaVez, nil, func(t *testing.T, w *wired) {
		w.warm()
		w.fake.Script(sandbox.ResetBefore(), sandbox.ResetAfter(), sandbox.CutBody(), sandbox.BadGateway())
		got := w.pay()
		w.expect(got, toldSuccess, 1)
		require.Equal(t, 5, got.info.Attempts)
		require.Equal(t, 5, w.writes())
		require.JSONEq(t, `{"name":"Customer 100","id":"`+w.fake.Ledger()[0].ResourceID+`"}`, got.body)
	})
}

func TestHalfAnAnswerThenSilenceIsReplayedWhole(t *testing.T) {
	onEachProtocol(t, onVellus, nil, func(t *testing.T, w *wired) {
		w.fake.Script(sandbox.StallBody())
		got := w.with(shortAttempts).pay()
		w.expect(got, toldSuccess, 1)
		require.True(t, got.info.Replayed)
		require.JSONEq(t, `{"amount":100,"id":"`+w.fake.Ledger()[0].ResourceID+`"}`, got.body)
	})
}

// readOnce hides the body's length, and takes away the means to rewind it.
func readOnce(req *http.Request) *http.Request {
	req.Body, req.GetBody, req.ContentLength = io.NopCloser(iotest.OneByteReader(req.Body)), nil, 0
	return req
}

func TestBodyThatReadsOnceIsSentWholeEachTime(t *testing.T) {
	onEachProtocol(t, onXfin, nil, func(t *testing.T, w *wired) {
		w.fake.Script(sandbox.Unavailable())
		w.expect(w.do(readOnce(w.order(orderID, 100))), toldSuccess, 1)
		require.Equal(t, 2, w.sent())
		for _, sent := range w.fake.Requests() {
			require.Equal(t, w.body(100), string(sent.Body))
			require.Equal(t, "18", sent.Header.Get("Content-Length"))
		}
	})
}

func TestDiscardedAnswersFreeTheOnlyConnection(t *testing.T) {
	onEachProtocol(t, onVellus, nil, func(t *testing.T, w *wired) {
		w.base.MaxConnsPerHost = 1
		busy := sandbox.Gateway(503, nil, strings.Repeat("x", 256<<10))
		w.fake.Script(busy, busy)
		w.fake.ScriptReads(busy, busy)
		for _, got := range []told{w.pay(), w.do(w.request("", http.MethodGet, transactionsPath, ""))} {
			w.expect(got, toldSuccess, 1)
			require.Equal(t, 3, got.info.Attempts)
		}
		require.EqualValues(t, 1, w.opened.Load())
	})
}

func TestSlowLargeReadStreamsPastTheAttemptTimeout(t *testing.T) {
	const size = 1 << 20
	rest := func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(600 * time.Millisecond)
			_, _ = w.Write(make([]byte, size))
		})
	}
	onEachProtocol(t, onVellus, rest, func(t *testing.T, w *wired) {
		r := w.with(shortAttempts, func(c *saferetry.Config) { c.MaxResponseBytes = 100 })
		got := r.do(r.request("", http.MethodGet, transactionsPath, ""))
		require.NoError(t, got.err)
		require.NoError(t, got.bodyErr)
		require.Equal(t, size, len(got.body))
	})
}

func TestLargeWriteAnswerOutlivesItsAttempt(t *testing.T) {
	onEachProtocol(t, onVellus, nil, func(t *testing.T, w *wired) {
		body := `{"note":"` + strings.Repeat("x", 1<<20) + `"}`
		w.fake.Script(sandbox.GatewayAfter(201, nil, body))
		got := w.pay()
		w.expect(got, toldSuccess, 1)
		require.Equal(t, len(body), len(got.body))
	})
}

func TestCallersAcceptEncodingDoesNotHideAnErrorCode(t *testing.T) {
	compress := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			assert.Contains(t, req.Header.Get("Accept-Encoding"), "gzip")
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, req)
			maps.Copy(w.Header(), answer.Header())
			w.Header().Del("Content-Length")
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(answer.Code)
			zipped := gzip.NewWriter(w)
			_, _ = answer.Body.WriteTo(zipped)
			_ = zipped.Close()
		})
	}
	onEachProtocol(t, onPegaVez, compress, func(t *testing.T, w *wired) {
		send := func(id string, n int) told {
			req := w.order(id, n)
			req.Header = http.Header{"accept-encoding": {"gzip, br"}, keyHeader: {"shared-key"}}
			return w.do(req)
		}
		first := send("first", 100)
		w.expect(first, toldSuccess, 1)
		require.Contains(t, first.body, "Customer 100")
		require.Empty(t, first.header.Get("Content-Encoding"))
		second := send("second", 200)
		w.expect(second, toldUnknown, 1)
		require.ErrorIs(t, second.err, saferetry.ErrMismatch)
	})
}

func TestRedirectedWriteIsNeverFollowed(t *testing.T) {
	onEachProtocol(t, onVellus, nil, func(t *testing.T, w *wired) {
		for i, status := range []int{301, 302, 303, 307, 308} {
			w.fake.Script(sandbox.GatewayAfter(status, headerOf("Location", transactionsPath), ""))
			w.expect(w.through(&http.Client{}, w.order(http.StatusText(status), 100)), toldPending, i+1)
			require.Equal(t, i+1, w.sent())
		}
	})
}

func TestRedirectThatLeavesTheProviderLosesTheCredential(t *testing.T) {
	t.Parallel()
	home, away := newRig(t, onXfin), newRig(t, onXfin)
	w, target := home.serve(home.fake, overHTTP1), away.serve(away.fake, overHTTP1).server.URL
	read := func() *http.Request {
		home.fake.ScriptReads(page(302, "Location", "/moved"), page(302, "Location", target))
		away.fake.ScriptReads(page(302, "Location", "/further"), page(200))
		req := w.request("", http.MethodGet, "/report?token="+hush, "")
		req.Header.Set("X-Api-Key", firstToken)
		return req
	}
	w.expect(w.through(&http.Client{}, read()), toldSuccess, 0)
	w.expect(w.with(ownCredential).through(&http.Client{}, read()), toldSuccess, 0)
	require.Equal(t, []int{4, 4}, []int{home.sent(), away.sent()})
	for i, sent := range away.fake.Requests() {
		require.Empty(t, sent.Credential)
		require.NotContains(t, sent.Header.Get("Referer"), hush)
		require.Equal(t, firstToken, home.fake.Requests()[i].Credential)
	}

	// Left to itself, net/http forwards it.
	require.NoError(t, hear(w.server.Client().Do(read())).err)
	require.Equal(t, firstToken, away.fake.Requests()[4].Credential)
}

func TestDefaultBaseIsLookedUpOnEachCall(t *testing.T) {
	r := newRig(t, onXfin)
	w := r.serve(r.fake, overHTTP1)
	byDefault, calls := w.with(via(nil)), 0
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	http.DefaultTransport = tripFunc(func(req *http.Request) (*http.Response, error) {
		calls++
		return w.base.RoundTrip(req)
	})
	r.expect(byDefault.pay(), toldSuccess, 1)
	require.Equal(t, 1, calls)
}

func TestDefaultBaseKeepsItsConnectionsUnderConcurrency(t *testing.T) {
	const callers, rounds = 16, 8
	r := newRig(t, onXfin)
	var together sync.WaitGroup
	w := r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		together.Done()
		together.Wait()
		r.fake.ServeHTTP(w, req)
	}), overHTTP1)
	byDefault := w.with(via(nil))
	for round := range rounds {
		together.Add(callers)
		var calls sync.WaitGroup
		for range callers {
			calls.Go(func() { assert.Equal(t, toldSuccess, byDefault.do(byDefault.order("", round+1)).telling()) })
		}
		calls.Wait()
	}
	require.Len(t, r.fake.Ledger(), callers*rounds)
	require.Less(t, int(w.opened.Load()), 2*callers, "with two idle connections, most calls would dial")

	byDefault.transport.CloseIdleConnections()
	require.Eventually(t, func() bool { return w.open.Load() == 0 }, time.Minute, time.Millisecond)
}
