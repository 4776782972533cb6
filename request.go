package saferetry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/saferetry/saferetry/keystore"
)

// request is a checked request to the provider. Nothing changes it once it is made,
// so every attempt can share its URL and body.
type request struct {
	method string
	url    *url.URL
	header http.Header // with canonical names; may be the caller's own map
	body   []byte
	route  string // the keyed route that it matches, or ""
}

// capture copies req, reading its body to the end.
func (t *Transport) capture(req *http.Request) (*request, error) {
	r, err := t.newRequest(req.Method, req.URL, req.Header)
	if err != nil {
		return nil, err
	}
	if req.Host != "" && req.Host != req.URL.Host {
		r.header = cloneHeader(r.header, 1)
		r.header.Set("Host", req.Host)
	}
	if req.ContentLength > t.config.MaxRequestBytes {
		return nil, t.errTooLarge()
	}
	var over bool
	switch r.body, over, err = t.readRequestBody(req); {
	case err != nil:
		return nil, fmt.Errorf("read the request body: %w", err)
	case over:
		return nil, t.errTooLarge()
	case req.ContentLength > 0 && req.ContentLength != int64(len(r.body)):
		return nil, fmt.Errorf("the body has %d bytes but ContentLength is %d: was it read before?", len(r.body), req.ContentLength)
	}
	return r, nil
}

// readRequestBody gives up on a stream that stalls. Closing the body, as the caller
// then does, ends the read.
func (t *Transport) readRequestBody(req *http.Request) (data []byte, over bool, err error) {
	body, size, limit := req.Body, req.ContentLength, t.config.MaxRequestBytes
	if body == nil || body == http.NoBody || req.GetBody != nil { // net/http sets GetBody for bytes in memory
		return readBody(body, size, limit)
	}
	type result struct {
		data []byte
		over bool
		err  error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() { done <- r }()
		defer recoverAs(&r.err)
		r.data, r.over, r.err = readBody(body, size, limit)
	}()
	ctx, cancel := context.WithDeadline(req.Context(), newBudget(req.Context(), t.config.Retry, now()).end)
	defer cancel()
	select {
	case r := <-done:
		return r.data, r.over, r.err
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
}

func (t *Transport) errTooLarge() error {
	return fmt.Errorf("the request body is over the limit of %d bytes (Config.MaxRequestBytes)", t.config.MaxRequestBytes)
}

// newRequest checks and copies all but the body. What net/http would refuse is
// refused here, where it is still certain that nothing was sent.
func (t *Transport) newRequest(method string, u *url.URL, header http.Header) (*request, error) {
	clean := *u
	clean.Scheme, clean.Host, clean.User, clean.Fragment = t.endpoint.scheme, t.endpoint.host, nil, ""
	r := &request{method: normalMethod(method), url: &clean, header: header}
	if !httpguts.ValidHeaderFieldName(r.method) {
		return nil, fmt.Errorf("%q is not an HTTP method", method)
	}
	tidy := true
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, badHeaderValue) {
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
		tidy = tidy && name == http.CanonicalHeaderKey(name) && name != "Host"
	}
	if !tidy {
		r.header = make(http.Header, len(header))
		for name, values := range header {
			name = http.CanonicalHeaderKey(name)
			r.header[name] = append(r.header[name], values...)
		}
		delete(r.header, "Host") // as in net/http, Request.Host decides
	}
	if t.plain && (r.header[t.profile.CredentialHeader] != nil || r.header["Authorization"] != nil) {
		return nil, errPlainHTTP
	}
	if !isRead(r.method) {
		r.route = t.endpoint.route(r.method, r.url)
	}
	return r, nil
}

var errPlainHTTP = errors.New("a credential would go over plain http to a host other than loopback: use https, or set Config.AllowPlainHTTP")

func normalMethod(method string) string { return strings.ToUpper(cmp.Or(method, http.MethodGet)) }

// cloneHeader returns a map of our own, with room for more, that shares the values of h.
func cloneHeader(h http.Header, more int) http.Header {
	clone := make(http.Header, len(h)+more)
	for name, values := range h {
		clone[name] = slices.Clip(values)
	}
	return clone
}

func badHeaderValue(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }

// readBody reads up to limit bytes, and says whether there were more. Unlike
// io.ReadAll it allocates a known size once, so a large body is held only once.
func readBody(body io.Reader, size, limit int64) (data []byte, over bool, err error) {
	if body == nil || body == http.NoBody {
		return nil, false, nil
	}
	if size <= 0 {
		size = bytes.MinRead
	}
	data = make([]byte, 0, min(size, limit)+1)
	for err == nil && int64(len(data)) <= limit {
		var n int
		data = slices.Grow(data, 1)
		n, err = body.Read(data[len(data):min(int64(cap(data)), limit+1)])
		data = data[:len(data)+n]
	}
	if err == io.EOF { // a wrapped EOF is a fault, not the end
		err = nil
	}
	return data[:min(int64(len(data)), limit)], int64(len(data)) > limit, err
}

// callerKey returns the key that the caller set, or "".
func (t *Transport) callerKey(r *request) (string, error) {
	values := r.header[t.profile.KeyHeader]
	if len(values) == 0 {
		return "", nil
	}
	key := strings.TrimSpace(values[0])
	if slices.ContainsFunc(values, func(v string) bool { return strings.TrimSpace(v) != key }) {
		return "", fmt.Errorf("the request has several different %s headers: set one", t.profile.KeyHeader)
	}
	if err := t.profile.KeyRule.Check(key); err != nil {
		return "", fmt.Errorf("%s would refuse this %s: %w", t.profile.Name, t.profile.KeyHeader, err)
	}
	return key, nil
}

// intent checks a request for a keyed route, and returns what it asks for.
func (t *Transport) intent(r *request) (intent, error) {
	if r.route == "" {
		return intent{}, fmt.Errorf("%s %q takes no idempotency key at %s, so an operation ID cannot protect it; the keyed routes are %q",
			r.method, r.url.Path, t.profile.Name, t.profile.Routes)
	}
	key, err := t.callerKey(r)
	if err != nil {
		return intent{}, err
	}
	frozen := keystore.Request{Method: r.method, URL: r.url.String(), Header: t.freeze(r.header), Body: r.body}
	// A header that is both kept and part of the scope selects the account.
	account := t.config.Account
	for _, name := range t.profile.Scope {
		if values := frozen.Header[name]; values != nil {
			account += headerLine(name, values)
		}
	}
	return intent{
		origin: &t.origin, request: frozen, offeredKey: key,
		fingerprint: digest(frozen.Body, account, frozen.Method, frozen.URL),
	}, nil
}

// freeze returns the headers that are stored with the body.
func (t *Transport) freeze(h http.Header) http.Header {
	passing := func(name string, _ []string) bool { return !slices.Contains(t.frozenHeaders, name) }
	for name, values := range h {
		if passing(name, values) {
			frozen := cloneHeader(h, 0)
			maps.DeleteFunc(frozen, passing)
			return frozen
		}
	}
	return h
}

func headerLine(name string, values []string) string {
	return "\n" + name + ":" + strings.TrimSpace(strings.Join(values, ","))
}

// digest is SHA-256 over the parts, each with its length, and then the tail.
// Stored records hold its results, so it must never change.
func digest(tail []byte, parts ...string) (sum [32]byte) {
	head := make([]byte, 0, 256)
	for _, p := range parts {
		head = append(binary.AppendUvarint(head, uint64(len(p))), p...)
	}
	h := sha256.New()
	h.Write(head)
	h.Write(tail)
	h.Sum(sum[:0])
	return sum
}

// build makes the request of one attempt. It has no GetBody, which would let
// net/http resend it where we cannot count.
func (r *request) build(header http.Header) http.Request {
	req := http.Request{
		Method: r.method, URL: r.url, Host: r.url.Host, Header: header, Body: http.NoBody,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	if host := header["Host"]; len(host) > 0 {
		req.Host = host[0]
		delete(header, "Host")
	}
	if len(r.body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	return req
}
