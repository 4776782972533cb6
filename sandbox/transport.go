package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"syscall"
	"time"
)

// URL is a base URL to use with [Provider.Transport]. Its host never resolves,
// so a client that is given the wrong transport reaches nobody.
const URL = "https://sandbox.invalid"

// Transport returns a RoundTripper that reaches the provider in memory, whatever
// the URL's host. It honours the request's context, also while the body is read.
// Like net/http, it calls the httptrace hook GetConn, and then GotConn unless
// the dial is refused. Unlike net/http, it never sends a request twice.
func (p *Provider) Transport() http.RoundTripper { return transport{p} }

type transport struct{ provider *Provider }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	ctx := r.Context()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	trace := httptrace.ContextClientTrace(ctx)
	if trace != nil && trace.GetConn != nil {
		trace.GetConn(r.URL.Host)
	}
	x, err := t.provider.receive(r)
	if err != nil {
		return nil, err
	}
	if x.fault.wire == wireRefused && !x.fault.late {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	if trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: noConn{}})
	}

	a, err := t.provider.reply(ctx, x)
	if err != nil {
		return nil, asNetError(err)
	}
	body := &responseBody{ctx: ctx, end: func() error { return io.EOF }}
	switch {
	case r.Method == http.MethodHead:
	case x.cutsBody():
		body.data.Reset(a.body[:len(a.body)/2])
		body.end = func() error { return io.ErrUnexpectedEOF }
		if x.fault.wire == wireBodyStalled {
			body.ctx, body.cancel = context.WithCancelCause(ctx)
			body.end = func() error { return asNetError(t.provider.stall(body.ctx)) }
		}
	default:
		body.data.Reset(a.body)
	}
	return &http.Response{
		Status:        strconv.Itoa(a.status) + " " + http.StatusText(a.status),
		StatusCode:    a.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        a.wireHeader(),
		Body:          body,
		ContentLength: int64(len(a.body)),
		Request:       r,
	}, nil
}

func asNetError(err error) error {
	if errors.Is(err, errDropped) {
		return &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	return err
}

// responseBody yields its data, then whatever end returns.
type responseBody struct {
	ctx    context.Context
	cancel context.CancelCauseFunc // set if end blocks, so that Close can interrupt it
	data   bytes.Reader
	end    func() error
}

func (b *responseBody) Read(p []byte) (int, error) {
	switch {
	case b.ctx.Err() != nil:
		return 0, context.Cause(b.ctx)
	case b.data.Len() == 0:
		return 0, b.end()
	}
	return b.data.Read(p)
}

func (b *responseBody) Close() error {
	if b.cancel != nil {
		b.cancel(http.ErrBodyReadAfterClose)
	}
	return nil
}

// noConn is the connection shown to GotConn hooks, which may ask for its
// address or close it.
type noConn struct{}

func (noConn) Read([]byte) (int, error)         { return 0, net.ErrClosed }
func (noConn) Write([]byte) (int, error)        { return 0, net.ErrClosed }
func (noConn) Close() error                     { return nil }
func (noConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (noConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (noConn) SetDeadline(time.Time) error      { return nil }
func (noConn) SetReadDeadline(time.Time) error  { return nil }
func (noConn) SetWriteDeadline(time.Time) error { return nil }
