package provider

import (
	"encoding/json"
	"net/http"
	"strings"
)

// Verdict is what one attempt says about its operation.
type Verdict string

// The verdicts. Only Done and Rejected can settle an operation that an earlier
// attempt left in doubt.
const (
	Undecided  Verdict = ""            // from Classify only: apply the usual rules
	Done       Verdict = "done"        // it happened
	Rejected   Verdict = "rejected"    // the provider looked the key up, and the operation said no
	Refused    Verdict = "refused"     // this attempt was turned away before it ran
	Busy       Verdict = "busy"        // this attempt did not run; try later
	InProgress Verdict = "in progress" // an attempt with this key is still running
	Unclear    Verdict = "unclear"     // this attempt may have run; ask again with the same key
	Redirected Verdict = "redirected"  // a 3xx, which may follow an effect
	Mismatch   Verdict = "mismatch"    // the provider knows the key from another request
	CannotTell Verdict = "cannot tell" // the provider does not know, and asking again will not help
)

// Answer is a provider's response to one attempt, with what is needed to judge it.
// A profile must not change it.
type Answer struct {
	Status    int
	Header    http.Header
	Body      []byte
	Truncated bool // Body was cut at the size limit; only a 2xx is judged when it is

	RequestBody []byte
	Keyed       bool // the request carried a key
	OwnKey      bool // saferetry made the key, so no other request can have used it
	InDoubt     bool // an earlier attempt may have had an effect
	Replayed    bool // the answer is marked as a replay; Judge sets it
}

// Judge gives the verdict on an answer. It asks Classify first, then looks for 408
// and 429, then for the replay marker, and last at the status.
func (p *Profile) Judge(a Answer) Verdict {
	a.Replayed = p.IsReplay(a.Status, a.Header)
	success := a.Status/100 == 2
	if a.Truncated && !success {
		return Unclear // its error code may be in the part that was not read
	}
	if a.Keyed && p.Classify != nil {
		if v := p.Classify(a); v != Undecided {
			return v
		}
	}
	switch {
	case success && (p.Confirms == nil || p.Confirms(a)):
		return Done
	case a.Status/100 == 3:
		return Redirected
	case a.Status/100 != 4 || a.Status == http.StatusRequestTimeout:
		return Unclear
	case a.Status == http.StatusTooManyRequests:
		return Busy
	case a.Replayed || p.Rejects != nil && p.Rejects(a):
		return Rejected
	case a.Status == http.StatusConflict && (a.Keyed || !json.Valid(trim(a.Body))):
		return Unclear
	}
	return Refused
}

// IsReplay reports whether the provider marks this answer as one that it had stored.
func (p *Profile) IsReplay(status int, h http.Header) bool {
	for _, name := range p.ReplayHeaders {
		if headerIs(h, name, "true") {
			return true
		}
	}
	return p.ReplayStatus != 0 && status == p.ReplayStatus
}

func headerIs(h http.Header, name, value string) bool {
	return strings.EqualFold(strings.TrimSpace(h.Get(name)), value)
}

func isEmpty(a Answer) bool { return len(trim(a.Body)) == 0 }

// isJSON confirms a 2xx of an API that answers in JSON. Actions on routes that
// take no key often answer with no body.
func isJSON(a Answer) bool {
	body := trim(a.Body)
	switch {
	case len(body) == 0:
		return !a.Keyed
	case a.Truncated:
		return body[0] == '{' || body[0] == '['
	}
	return json.Valid(body)
}
