package saferetry_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

const cancelPath = "/v2/payment/recharge/r1/cancel"

// onWarmHTTP1 runs test with and without a request body, on a connection that net/http has used before.
func onWarmHTTP1(t *testing.T, test func(t *testing.T, w *wired, body string)) {
	for name, body := range map[string]string{"body": "{}", "no body": ""} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, onVellus)
			w := r.serve(r.fake, overHTTP1)
			w.base.MaxConnsPerHost = 1 // so that the next request waits for the warm one
			w.warm()
			test(t, w, body)
		})
	}
}

// The hazard itself: a bare net/http transport shows a clean 401 for a write that happened.
func TestNetHTTPResendsAKeyedWriteByItself(t *testing.T) {
	onWarmHTTP1(t, func(t *testing.T, w *wired, body string) {
		w.fake.Script(sandbox.ResetAfter(), page(401))
		req := w.request("", http.MethodPost, cancelPath, body)
		req.Header = headerOf(keyHeader, "callers-key", "Authorization", "Bearer x")
		w.expect(hear(w.base.RoundTrip(req)), toldNo, 1)
		require.Equal(t, 2, w.writes())
	})
}

func TestHiddenResendNeverHidesAnEffect(t *testing.T) {
	for name, wrapped := range map[string]bool{"direct": false, "wrapped": true} {
		rigOf := func(w *wired) *rig {
			if wrapped {
				return w.with(via(tripFunc(w.base.RoundTrip)))
			}
			return w.rig
		}
		t.Run(name+"/then a 401", func(t *testing.T) {
			onWarmHTTP1(t, func(t *testing.T, w *wired, body string) {
				w.fake.Script(sandbox.ResetAfter())
				w.always(page(401))
				got := rigOf(w).do(w.request(orderID, http.MethodPost, cancelPath, body))
				w.expect(got, toldPending, 1)
				if !wrapped || body != "" { // otherwise the resend is noticed, but cannot be stopped
					require.Equal(t, got.info.Attempts, w.writes())
				}
				w.always(sandbox.Pass())
				w.expect(rigOf(w).resume(orderID), toldSuccess, 1)
			})
		})
		t.Run(name+"/then refused dials", func(t *testing.T) {
			onWarmHTTP1(t, func(_ *testing.T, w *wired, body string) {
				w.fake.Script(sandbox.OnCommit(func(sandbox.Effect) { w.refusing.Store(true) }).With(sandbox.ResetAfter()))
				w.expect(rigOf(w).do(w.request(orderID, http.MethodPost, cancelPath, body)), toldPending, 1)
			})
		})
		for _, header := range []string{keyHeader, "X-Idempotency-Key"} {
			t.Run(name+"/unkeyed route with "+header, func(t *testing.T) {
				onWarmHTTP1(t, func(t *testing.T, w *wired, body string) {
					w.fake.Script(sandbox.ResetAfter())
					req := w.request("", http.MethodPost, cancelPath, body)
					req.Header = headerOf(keyHeader, "callers-key")
					req.Header.Set(header, "callers-key")
					w.expect(rigOf(w).unkeyed().do(req), toldUnknown, 1)
					require.Equal(t, 1, w.writes())
				})
			})
		}
	}
}

func TestRefusedFromTheStartIsProvenNotSent(t *testing.T) {
	onEachProtocol(t, onXfin, nil, func(t *testing.T, w *wired) {
		w.refusing.Store(true)
		got := w.pay()
		w.expect(got, toldFailed, 0)
		require.Equal(t, 8, got.info.Attempts)
		w.expect(w.with(via(tripFunc(w.base.RoundTrip))).pay(), toldFailed, 0)
	})
}

func TestUntrustedCertificateIsProvenNotSent(t *testing.T) {
	r := newRig(t, onXfin)
	got := r.serve(r.fake, overHTTP2).with(via(&http.Transport{})).pay()
	r.expect(got, toldFailed, 0)
	require.ErrorContains(t, got.err, "certificate")
}

func TestErrorTypeAloneProvesNothing(t *testing.T) {
	bubble(t, onXfin, func(_ *testing.T, r *rig) {
		mock := tripFunc(func(*http.Request) (*http.Response, error) { return nil, errRefusedDial })
		r.expect(r.with(via(mock)).pay(), toldPending, 0)
	})
}

// firstConn gives the first connection to a function of its own, and the rest to the server.
type firstConn struct {
	net.Listener
	once  sync.Once
	serve func(net.Conn)
}

func (l *firstConn) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	first := false
	if l.once.Do(func() { first = err == nil }); first {
		go l.serve(conn)
		return l.Accept()
	}
	return conn, err
}

// brokenHTTP2 serves the fake over HTTP/2, except that the first connection answers each
// whole request with react. It returns the count of those requests.
func (r *rig) brokenHTTP2(react func(f *http2.Framer, stream uint32) error) (*wired, *atomic.Int32) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	var swallowed atomic.Int32
	w := r.serve(r.fake, func(s *httptest.Server) {
		s.Config.Protocols = &protocols
		s.Listener = &firstConn{Listener: s.Listener, serve: func(conn net.Conn) {
			defer conn.Close()
			defer context.AfterFunc(r.t.Context(), func() { conn.Close() })()
			f := http2.NewFramer(conn, conn)
			_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			if err == nil {
				err = f.WriteSettings()
			}
			for err == nil {
				var frame http2.Frame
				if frame, err = f.ReadFrame(); err == nil && frame.Header().StreamID != 0 && frame.Header().Flags.Has(http2.FlagDataEndStream) {
					swallowed.Add(1)
					err = react(f, frame.Header().StreamID)
				}
			}
		}}
		s.Start()
	})
	w.base.Protocols = &protocols
	return w, &swallowed
}

func goAway(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }
func silence(*http2.Framer, uint32) error    { return nil }

func protocolError(f *http2.Framer, stream uint32) error {
	return f.WriteRSTStream(stream, http2.ErrCodeProtocol)
}

func TestGoAwayIsFollowedByTheSameBytes(t *testing.T) {
	w, swallowed := newRig(t, onXfin).brokenHTTP2(goAway)
	got := w.do(readOnce(w.order(orderID, 100)))
	w.expect(got, toldSuccess, 1)
	require.EqualValues(t, 1, swallowed.Load())
	require.Equal(t, 2, got.info.Attempts)
	require.Equal(t, w.body(100), string(w.fake.Ledger()[0].Body))
	require.Equal(t, "18", w.fake.Requests()[0].Header.Get("Content-Length"))
}

func TestHTTP2StreamErrorProvesNothing(t *testing.T) {
	for name, body := range map[string]string{"body": "{}", "no body": ""} {
		t.Run("keyed/"+name, func(t *testing.T) {
			w, swallowed := newRig(t, onVellus).brokenHTTP2(protocolError)
			w.always(page(401))
			w.expect(w.do(w.request(orderID, http.MethodPost, cancelPath, body)), toldPending, 0)
			require.NotZero(t, swallowed.Load())
		})
		t.Run("unkeyed/"+name, func(t *testing.T) {
			w, swallowed := newRig(t, onVellus).brokenHTTP2(protocolError)
			got := w.unkeyed().do(w.request("", http.MethodPost, cancelPath, body))
			w.base.CloseIdleConnections()
			w.server.Close() // waits for a second copy, if one went out
			w.expect(got, toldUnknown, 0)
			require.Equal(t, 1, int(swallowed.Load())+w.sent())
		})
	}
}

func TestSilentHTTP2ConnectionIsLeftForANewOne(t *testing.T) {
	t.Parallel()
	for name, wrapped := range map[string]bool{"direct": false, "wrapped": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := newRig(t, onXfin).brokenHTTP2(silence)
			r := w.with(shortAttempts, func(c *saferetry.Config) {
				if c.Retry.MaxAttempts = 10; wrapped {
					c.Base = tripFunc(w.base.RoundTrip)
				}
			})
			got := r.pay()
			w.expect(got, toldSuccess, 1)
			assert.Greater(t, got.info.Attempts, 1)
		})
	}
}

// The hazard itself: a timeout does not take the connection out of net/http's pool.
func TestNetHTTPKeepsASilentHTTP2Connection(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{}, 2)
	w, _ := newRig(t, onXfin).brokenHTTP2(func(*http2.Framer, uint32) error {
		arrived <- struct{}{}
		return nil
	})
	for range 2 {
		ctx, giveUp := context.WithCancel(t.Context())
		call := inBackground(func() told { return hear(w.base.RoundTrip(w.order("", 100).WithContext(ctx))) })
		select {
		case <-arrived:
		case <-time.After(time.Minute):
			t.Error("the request did not use the silent connection")
		}
		giveUp()
		w.expect(<-call, toldNoOutcome, 0)
	}
}

// The hazard itself: with GetBody, net/http sends again after an error that proves nothing.
func TestNetHTTPResendsAfterAnHTTP2ProtocolError(t *testing.T) {
	w, swallowed := newRig(t, onXfin).brokenHTTP2(protocolError)
	req := w.order("", 100)
	req.Header.Set("X-Api-Key", firstToken)
	w.expect(hear(w.base.RoundTrip(req)), toldSuccess, 1)
	require.EqualValues(t, 1, swallowed.Load())
}
