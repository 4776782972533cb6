package saferetry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// Client is what [Payments], [Payouts] and [Appointments] have in common: the one
// request path under their calls, and the care of their operations.
//
// Its calls return a result only for a success. Every other answer is an [*Error].
type Client struct{ t *Transport }

func newClient(p provider.Profile, c Config) (Client, error) {
	t, err := NewTransport(p, c)
	return Client{t}, err
}

// Transport returns the transport underneath, for use in an [http.Client]. It shares
// the client's operations and its outage gate.
func (c Client) Transport() *Transport { return c.t }

// Do makes a call for which there is no typed method. A keyed route needs an
// operation ID; for a read or any other route, id must be empty.
func (c Client) Do(ctx context.Context, id string, call Call) (*Result, error) {
	r, err := c.request(call)
	switch {
	case err != nil:
		return nil, err
	case id == "" && r.route == "":
		return c.unkeyed(ctx, r, action{})
	}
	return result(c.t.keyed(ctx, r, id, true))
}

// Prepare is [Transport.Prepare] for the parameters of any keyed call, or a [Call].
func (c Client) Prepare(ctx context.Context, store KeyStore, id string, p Params) (keystore.Record, error) {
	r, err := c.request(p)
	if err != nil {
		return keystore.Record{}, err
	}
	return c.t.prepare(ctx, store, id, r)
}

// Lookup is [Transport.Lookup].
func (c Client) Lookup(ctx context.Context, id string) (keystore.Record, error) {
	return c.t.Lookup(ctx, id)
}

// Resume is [Transport.Resume], except that a failure is always an error.
func (c Client) Resume(ctx context.Context, id string) (*Result, error) {
	_, answer, err := c.t.resume(ctx, id)
	return result(answer, err)
}

// Recover is [Transport.Recover].
func (c Client) Recover(ctx context.Context, handle func(context.Context, keystore.Record) error) error {
	return c.t.Recover(ctx, handle)
}

// Resolve is [Transport.Resolve].
func (c Client) Resolve(ctx context.Context, id string, res Resolution) (keystore.Record, error) {
	return c.t.Resolve(ctx, id, res)
}

func (c Client) keyed(ctx context.Context, id string, p Params) (*Result, error) {
	r, err := c.request(p)
	if err != nil {
		return nil, err
	}
	return result(c.t.keyed(ctx, r, id, true))
}

func (c Client) unkeyed(ctx context.Context, r *request, a action) (*Result, error) {
	u := unkeyedCall{action: a}
	u.start(ctx, c.t, r)
	answer, err := u.run(ctx)
	if err == nil && answer.response.StatusCode/100 != 2 {
		return nil, &Error{Info: answer.info, Response: answer.response, subject: u.subject(), outcome: unkeyedFailure(r.method)}
	}
	return result(answer, err)
}

// request encodes and checks a call.
func (c Client) request(p Params) (*request, error) {
	r, err := c.encode(p)
	if err != nil {
		return nil, invalid(err)
	}
	return r, nil
}

func (c Client) encode(p Params) (*request, error) {
	if p == nil {
		return nil, errors.New("the parameters are nil")
	}
	call, err := p.call()
	if err != nil {
		return nil, err
	}
	if int64(len(call.Body)) > c.t.config.MaxRequestBytes {
		return nil, c.t.errTooLarge()
	}
	u, err := call.url(c.t.endpoint)
	if err != nil {
		return nil, err
	}
	r, err := c.t.newRequest(cmp.Or(strings.TrimSpace(call.Method), http.MethodPost), u, cloneHeader(call.Header, 2))
	if err != nil {
		return nil, err
	}
	if r.body = call.Body; r.header["Accept"] == nil {
		r.header["Accept"] = []string{"application/json, application/problem+json"}
	}
	if len(r.body) > 0 && r.header["Content-Type"] == nil {
		r.header["Content-Type"] = []string{"application/json"}
	}
	return r, nil
}

// Params is the parameters of a keyed call, such as [PayoutParams], or a [Call].
type Params interface{ call() (Call, error) }

// Call is a request to any route of a provider.
type Call struct {
	Method string // empty means POST
	// Path is below the base URL, and already escaped: pass each part that comes
	// from data through [url.PathEscape].
	Path   string
	Query  url.Values
	Header http.Header
	Body   json.RawMessage // sent byte for byte
}

func (c Call) call() (Call, error) {
	c.Body = bytes.Clone(c.Body) // Base may still be reading it after the call returns
	return c, nil
}

func (c Call) url(e endpoint) (*url.URL, error) {
	path := strings.TrimPrefix(strings.TrimSpace(c.Path), "/")
	if path == "" || strings.ContainsAny(path, "?#") || strings.Contains(path, "://") {
		return nil, errors.New("a call's Path must be a path below the base URL, with any query in Query")
	}
	u, err := url.Parse(e.String() + "/" + path)
	if err != nil || slices.ContainsFunc(strings.Split(u.Path, "/"), isDots) {
		return nil, fmt.Errorf("the path %q is badly escaped, or has a segment of only dots", c.Path)
	}
	u.RawQuery = c.Query.Encode()
	return u, nil
}

func isDots(segment string) bool { return segment == "." || segment == ".." }
