package saferetry

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// APIError is an error answer from a provider. It says nothing of the outcome: an
// operation that an earlier attempt carried out can still get a 401 or a 503.
type APIError struct {
	StatusCode int
	Code       string // the problem's "code", if it has one
	Type       string // the problem's "type", if it has one
	Title      string // the provider's own words, fit to show to a user
	TraceID    string
	Header     http.Header
	Body       []byte
}

func apiError(r *keystore.Response) *APIError {
	if r == nil || r.StatusCode < 300 {
		return nil
	}
	p := provider.ParseProblem(r.Body)
	return &APIError{r.StatusCode, p.Code, p.Type, p.Title, p.TraceID, r.Header, r.Body}
}

// Error gives the status and the code. It leaves out the title, which may echo the request.
func (e *APIError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the provider answered %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
	if e.Code != "" {
		text += fmt.Sprintf(", code %q", clip(e.Code, 80))
	}
	if e.TraceID != "" {
		text += fmt.Sprintf(", trace %q", clip(e.TraceID, 80))
	}
	return text
}
