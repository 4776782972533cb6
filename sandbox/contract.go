package sandbox

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// contract is all that differs between providers. It never changes.
type contract struct {
	routes     []route
	credential func(http.Header) string
	// errorAnswer puts a rejection in the provider's error format.
	errorAnswer func(rejection) answer

	// keyPerCredential keeps each credential's keys apart.
	keyPerCredential bool
	// checkKey judges the key headers on a keyed route; nil accepts any.
	checkKey func(values []string) *rejection
	// repeat answers a request whose key is known, or lets it take the key over.
	repeat func(e *entry, sameRequest bool) (a answer, takeOver bool)
	// settle notes in e how its operation ended, and reports whether the key is kept.
	settle func(e *entry, o outcome) (keep bool)
}

// route is one endpoint. A read has no kind.
type route struct {
	method  string
	pattern string // "*" stands for one path segment
	kind    Kind
	keyed   bool
	decline rejection // what Decline answers
	// validate, if set, returns what is wrong with the body.
	validate func(object) (problem string)
	run      func(*call) answer
}

// find returns the request's route and path parameters, or why there is none.
func (c *contract) find(r *Request) (*route, []string, *rejection) {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	refusal := &notFound
	for i := range c.routes {
		if params, ok := match(c.routes[i].pattern, r.Path); ok {
			if c.routes[i].method == method {
				return &c.routes[i], params, nil
			}
			refusal = &wrongMethod
		}
	}
	return nil, nil, refusal
}

// match stands in for http.ServeMux, which would redirect unclean paths and
// needs an *http.Request that a late request has outlived.
func match(pattern, path string) (params []string, ok bool) {
	pattern, path = strings.TrimPrefix(pattern, "/"), strings.Trim(path, "/")
	for pattern != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, "/")
		got, path, _ = strings.Cut(path, "/")
		if want == "*" && got != "" {
			param, _ := url.PathUnescape(got) // EscapedPath is always valid
			params = append(params, param)
		} else if want != got {
			return nil, false
		}
	}
	return params, path == ""
}

func bearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// rejection is an error answer, before a provider gives it its format.
type rejection struct {
	status      int
	code, title string
}

// The rejections that no page describes.
var (
	unauthorized  = rejection{http.StatusUnauthorized, "unauthorized", "The credential is missing or revoked."}
	notFound      = rejection{http.StatusNotFound, "not_found", "There is no such route or resource."}
	wrongMethod   = rejection{http.StatusMethodNotAllowed, "method_not_allowed", "The route does not take this method."}
	internalError = rejection{http.StatusInternalServerError, "internal_error", "An unexpected error occurred."}
)

func invalid(problem string) rejection {
	return rejection{http.StatusBadRequest, "validation_error", problem}
}

// problemDetails is the error body of RFC 9457, as Vellus and Pega Vez use it.
type problemDetails struct {
	Type    string `json:"type"`
	Title   string `json:"title"`
	Status  int    `json:"status"`
	Code    string `json:"code"`
	TraceID string `json:"traceId,omitempty"`
}

// answer is a response. Its header and body are shared and never modified.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func newAnswer(status int, contentType string, body []byte) answer {
	return answer{status, http.Header{"Content-Type": {contentType}}, body}
}

// with returns a copy of a that also has the given header.
func (a answer) with(name, value string) answer {
	a.header = a.header.Clone()
	a.header.Set(name, value)
	return a
}

// wireHeader returns a header that the client may keep and change.
func (a answer) wireHeader() http.Header {
	return a.with("Content-Length", strconv.Itoa(len(a.body))).header
}
