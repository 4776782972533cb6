package saferetry

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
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
