package saferetry

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// endpoint is where a provider lives, and which of its routes take a key.
type endpoint struct {
	scheme, host string // in normal form
	path         string // escaped, with no trailing slash
	routes       *http.ServeMux
}

func newEndpoint(baseURL string, routes []string) (endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(baseURL))
	switch { // the URL may hold a secret, so no message quotes it
	case strings.TrimSpace(baseURL) == "":
		return endpoint{}, errors.New("set Config.BaseURL to the provider's address")
	case err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return endpoint{}, errors.New("give Config.BaseURL as a full URL that starts with https:// or http://")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return endpoint{}, errors.New("take the user, query or fragment out of Config.BaseURL; credentials go in Config.Credential")
	}
	e := endpoint{u.Scheme, normalHost(u), strings.TrimRight(u.EscapedPath(), "/"), http.NewServeMux()}
	for _, pattern := range routes {
		if err := e.addRoute(pattern); err != nil {
			return endpoint{}, fmt.Errorf("keyed route %q: %w", pattern, err)
		}
	}
	return e, nil
}

// keyedRoute tells a match apart from the mux's own redirects and refusals.
type keyedRoute struct{ http.Handler }

func (e endpoint) addRoute(pattern string) (err error) {
	words := strings.Fields(pattern)
	if len(words) != 2 || !strings.HasPrefix(words[1], "/") || isRead(strings.ToUpper(words[0])) {
		return errors.New(`give a writing method and a path, such as "POST /orders/{id}/pay"`)
	}
	defer recoverAs(&err) // the mux reports a bad pattern only by panicking
	e.routes.Handle(strings.ToUpper(words[0])+" "+words[1], keyedRoute{})
	return nil
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// normalHost spells the host and port in one way: lower case, without a final dot,
// leading zeros or the scheme's own port.
func normalHost(u *url.URL) string {
	host := net.JoinHostPort(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), strings.TrimLeft(u.Port(), "0"))
	if strings.EqualFold(u.Scheme, "http") {
		return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":")
	}
	return strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":")
}

func (e endpoint) String() string { return e.scheme + "://" + e.host + e.path }

// serves reports whether u is on the provider.
func (e endpoint) serves(u *url.URL) bool {
	return u != nil && strings.EqualFold(u.Scheme, e.scheme) && (u.Host == e.host || normalHost(u) == e.host)
}

// exposed reports whether a credential would cross a network in clear.
func (e endpoint) exposed() bool {
	if e.scheme == "https" {
		return false
	}
	name := (&url.URL{Host: e.host}).Hostname()
	ip, _ := netip.ParseAddr(name)
	return name != "localhost" && !ip.IsLoopback()
}

// route returns the keyed route that a request on the provider matches, or "".
// A route may be written with or without the base URL's path.
func (e endpoint) route(method string, u *url.URL) string {
	if e.path == "" {
		return e.match(method, u)
	}
	rest, below := strings.CutPrefix(u.EscapedPath(), e.path+"/")
	if !below {
		return ""
	}
	if path, err := url.PathUnescape(rest); err == nil {
		if pattern := e.match(method, &url.URL{Path: "/" + path, RawPath: "/" + rest}); pattern != "" {
			return pattern
		}
	}
	return e.match(method, u)
}

func (e endpoint) match(method string, u *url.URL) string {
	h, pattern := e.routes.Handler(&http.Request{Method: method, URL: u})
	if _, keyed := h.(keyedRoute); keyed {
		return pattern
	}
	return ""
}

// redirectedFrom says where the redirects that led to req came from. A hop that
// cannot be seen counts as both.
func (e endpoint) redirectedFrom(req *http.Request) (provider, elsewhere bool) {
	for hop := req.Response; hop != nil; hop = hop.Request.Response {
		if hop.Request == nil {
			return true, true
		}
		ours := e.serves(hop.Request.URL)
		provider, elsewhere = provider || ours, elsewhere || !ours
	}
	return provider, elsewhere
}
