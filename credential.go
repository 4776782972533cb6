package saferetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var errCredential = errors.New("get the credential")

// header returns the headers for one attempt, with the credential. That is asked
// for once, until [call.forgetCredential].
func (c *call) header(ctx context.Context) (http.Header, error) {
	h := cloneHeader(c.request.header, 2)
	if c.t.config.Credential == nil {
		return h, nil
	}
	if !c.asked {
		c.asked = true
		if c.credential, c.credentialErr = c.t.credential(ctx); c.credentialErr != nil {
			c.credentialErr = fmt.Errorf("%w: %w", errCredential, c.credentialErr)
		}
	}
	h[c.t.profile.CredentialHeader] = []string{c.credential}
	return h, c.credentialErr
}

func (c *call) forgetCredential() { c.asked = false }

// credential returns the value of the credential header.
func (t *Transport) credential(ctx context.Context) (string, error) {
	secret, err := t.config.Credential(withoutOperation(ctx))
	if err != nil {
		return "", err
	}
	switch secret = t.bareCredential(secret); {
	case secret == "":
		return "", errors.New("it is empty")
	case badHeaderValue(secret):
		return "", errors.New("it holds a character that HTTP does not allow")
	case t.profile.CredentialScheme == "":
		return secret, nil
	}
	return t.profile.CredentialScheme + " " + secret, nil
}

// bareCredential drops the white space and the scheme that people paste along with a secret.
func (t *Transport) bareCredential(value string) string {
	value = strings.TrimSpace(value)
	if scheme, rest, ok := strings.Cut(value, " "); ok && strings.EqualFold(scheme, t.profile.CredentialScheme) {
		return strings.TrimSpace(rest)
	}
	return value
}

// scope spells out what the provider files a key under: the header that carries it,
// and the values of those that scope it.
func (t *Transport) scope(h http.Header) string {
	scope := append(make([]byte, 0, 256), t.profile.KeyHeader...)
	for _, name := range t.profile.Scope {
		scope = append(scope, headerLine(name, h[name])...)
	}
	if t.profile.KeyOutlivesCredential || slices.Contains(t.profile.Scope, t.profile.CredentialHeader) {
		return string(scope)
	}
	credential := h[t.profile.CredentialHeader]
	if len(credential) == 0 {
		credential = h["Cookie"] // a session, then
	}
	return string(scope) + "\n" + t.bareCredential(strings.Join(credential, ","))
}
