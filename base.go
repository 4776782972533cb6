package saferetry

import (
	"net/http"
	"sync/atomic"
)

// base picks the RoundTripper for each attempt.
//
// http.DefaultTransport keeps two idle connections per host, so a busy caller
// would dial for most requests. Attempts beyond those two go through a copy of it
// that keeps more. A quiet Transport never makes that copy, and owns no connection.
type base struct {
	chosen   http.RoundTripper // Config.Base
	inFlight atomic.Int32
	overflow atomic.Pointer[overflow]
	stalled  atomic.Bool // an attempt timed out, so a pooled connection may be dead
}

type overflow struct{ from, wide *http.Transport }

const overflowIdleConns = 1024

func (b *base) current() http.RoundTripper {
	if b.chosen != nil {
		return b.chosen
	}
	return http.DefaultTransport
}

// acquire returns the RoundTripper for an attempt, which must then be released.
func (b *base) acquire() http.RoundTripper {
	rt, busy := b.current(), b.inFlight.Add(1) > http.DefaultMaxIdleConnsPerHost
	std, _ := rt.(*http.Transport)
	if !busy || b.chosen != nil || std == nil || std.MaxIdleConnsPerHost != 0 || std.MaxConnsPerHost != 0 {
		return rt
	}
	for {
		old := b.overflow.Load()
		if old != nil && old.from == std {
			return old.wide
		}
		wide := std.Clone()
		wide.MaxIdleConns, wide.MaxIdleConnsPerHost = overflowIdleConns, overflowIdleConns
		b.overflow.CompareAndSwap(old, &overflow{std, wide})
	}
}

func (b *base) release() { b.inFlight.Add(-1) }

// avoidStalled steers attempts off a silent HTTP/2 connection, which net/http would
// keep using: it is closed if idle, and otherwise takes no request after this one.
func (b *base) avoidStalled(req *http.Request) {
	if b.stalled.Load() && b.stalled.Swap(false) {
		b.closeIdle()
		req.Close = true
	}
}

func (b *base) closeIdle() {
	if rt, ok := b.current().(interface{ CloseIdleConnections() }); ok {
		rt.CloseIdleConnections()
	}
	if o := b.overflow.Load(); o != nil {
		o.wide.CloseIdleConnections()
	}
}
