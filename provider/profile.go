// Package provider says what one API's answers mean. A [Profile] names the routes
// that take an idempotency key, the rules for that key, and how to read each
// answer. It does no I/O.
//
// To describe another API, start from [Generic] and change what differs.
package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Profile describes one API's idempotency contract. Where a field may be left
// zero, the zero value is the cautious reading.
type Profile struct {
	// Name is stored with each operation and must not change afterwards. Required.
	Name string

	// Routes are the writes that honour the key, as [http.ServeMux] patterns with a
	// method, such as "POST /orders/{id}/pay". The base URL's path may be left out. Required.
	Routes []string

	// KeyHeader carries the key. Empty means Idempotency-Key.
	KeyHeader string
	// KeyRule says which keys the provider takes. It must allow a UUID.
	KeyRule KeyRule
	// KeyTTL is the least time for which the provider remembers a key. Required.
	KeyTTL time.Duration

	// CredentialHeader carries the credential, after CredentialScheme and a space if
	// that is set. An empty CredentialHeader means "Authorization: Bearer".
	CredentialHeader, CredentialScheme string
	// KeyOutlivesCredential says that the provider recognises a key under a renewed
	// credential. Otherwise an operation in doubt is resent only with the credential
	// that first sent it.
	KeyOutlivesCredential bool

	// Scope names other headers under whose values the provider files a key. An
	// operation in doubt is resent only while they are the same. Only a hash is stored.
	Scope []string
	// Keep names headers that are stored with the body and sent on every attempt,
	// such as an API version. They must not be secret. A header in both Keep and
	// Scope selects an account: with another value, a request is a different request.
	Keep []string

	// ReplayHeaders mark an answer as the stored one when one of them is "true".
	ReplayHeaders []string
	// ReplayStatus, if set, is a 2xx status that only a replay has. For an API that
	// answers a repeat with an error, return [Done] from Classify.
	ReplayStatus int

	// Classify reads the provider's idempotency signals in the answer to a request
	// that carried a key. It is asked first, and returns [Undecided] for all else.
	// It may call a 4xx [Done] or a 2xx [Rejected]: the caller then gets that answer as
	// it is, and the operation's state tells the outcome.
	Classify func(Answer) Verdict
	// Rejects reports whether a 4xx that is not marked as a replay proves that the
	// provider looked the key up and the operation said no. Nil means that none does.
	Rejects func(Answer) bool
	// Confirms reports whether a 2xx really comes from the API and not, say, from a
	// proxy's page. Nil means that any 2xx does.
	Confirms func(Answer) bool

	// AbsentIsProof says that when a reconciler cannot find the resource, the
	// provider allows the operation to be sent again under a new key.
	AbsentIsProof bool
}

const maxNameLength = 64

// Checked returns a copy of p that has its defaults filled in and its header names
// in canonical form, or an error that says what p lacks.
func (p Profile) Checked() (Profile, error) {
	p.CredentialScheme = strings.TrimSpace(p.CredentialScheme)
	if canonical(p.CredentialHeader) == "" {
		p.CredentialHeader, p.CredentialScheme = "Authorization", cmp.Or(p.CredentialScheme, "Bearer")
	}
	p.CredentialHeader = canonical(p.CredentialHeader)
	p.KeyHeader = cmp.Or(canonical(p.KeyHeader), "Idempotency-Key")
	p.Routes = slices.Clone(p.Routes)
	for _, names := range []*[]string{&p.Scope, &p.Keep, &p.ReplayHeaders} {
		*names = slices.Clone(*names)
		for i, name := range *names {
			(*names)[i] = canonical(name)
		}
	}
	headers := slices.Concat([]string{p.KeyHeader, p.CredentialHeader}, p.Scope, p.Keep, p.ReplayHeaders)
	badHeader := slices.IndexFunc(headers, func(name string) bool { return !httpguts.ValidHeaderFieldName(name) })
	secret := func(name string) bool {
		return slices.Contains([]string{p.CredentialHeader, "Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key", "Api-Key"}, name)
	}
	var problem error
	switch {
	case KeyRule{Max: maxNameLength}.Check(p.Name) != nil:
		problem = fmt.Errorf("its Name must be 1 to %d visible ASCII characters", maxNameLength)
	case len(p.Routes) == 0:
		problem = errors.New(`it needs at least one route, such as "POST /orders"`)
	case p.KeyTTL <= 0:
		problem = errors.New("it needs a KeyTTL: how long the provider remembers a key")
	case p.KeyRule.Check("01234567-89ab-4def-8c23-456789abcdef") != nil:
		problem = errors.New("its KeyRule must allow a UUID")
	case badHeader >= 0:
		problem = fmt.Errorf("%q is not a header name", headers[badHeader])
	case slices.Contains(headers[1:], p.KeyHeader):
		problem = fmt.Errorf("%s carries the key, and can have no other use", p.KeyHeader)
	case p.ReplayStatus != 0 && p.ReplayStatus/100 != 2:
		problem = errors.New("its ReplayStatus must be a 2xx; where a repeat gets an error, return Done from Classify")
	case slices.ContainsFunc(p.Keep, secret):
		problem = errors.New("its Keep names a credential header, and credentials are never stored")
	default:
		return p, nil
	}
	return Profile{}, fmt.Errorf("profile %q: %w", p.Name, problem)
}

func canonical(name string) string { return http.CanonicalHeaderKey(strings.TrimSpace(name)) }

// KeyRule is the form of a key. The zero rule allows 1 to 255 visible ASCII characters.
type KeyRule struct {
	Min, Max int
	// Symbols, if set, are the only characters allowed beside ASCII letters and digits.
	Symbols string
}

// Check returns nil if the rule allows key, and otherwise says why not.
func (r KeyRule) Check(key string) error {
	for _, c := range key {
		alphanumeric := '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !alphanumeric && (c < '!' || c > '~' || r.Symbols != "" && !strings.ContainsRune(r.Symbols, c)) {
			return fmt.Errorf("the character %q is not allowed", c)
		}
	}
	if least, most := max(r.Min, 1), cmp.Or(r.Max, 255); len(key) < least || len(key) > most {
		return fmt.Errorf("it has %d characters and needs %d to %d", len(key), least, most)
	}
	return nil
}
