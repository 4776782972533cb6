package saferetry

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/saferetry/saferetry/keystore"
)

// origin is who sends an operation. Only the same origin may touch it again.
type origin struct{ provider, baseURL, account, owner string }

// intent is what a call asks for.
type intent struct {
	*origin
	request     keystore.Request
	fingerprint [32]byte
	offeredKey  string // the caller's, if any
	anonymous   bool   // the caller gave neither an ID nor a key
	namedByKey  bool   // the caller gave a key and no ID
	resuming    bool   // the request comes from the record, not from the caller
}

func (in *intent) matches(r *keystore.Record) bool {
	return r.Owner == in.owner && r.Fingerprint == in.fingerprint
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
