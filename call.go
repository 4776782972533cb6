package saferetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/saferetry/saferetry/keystore"
)

// call is what keyed and unkeyed requests share: a budget, a credential and waits.
type call struct {
	t          *Transport
	request    *request
	record     keystore.Record // as last loaded or saved; zero for an unkeyed request
	started    time.Time
	budget     budget
	ctx        bounded // the caller's context, ended with the budget
	streams    bool    // the response body goes to the caller unread
	recovering bool

	attempts   int
	backoff    *backoff.ExponentialBackOff
	wokenEarly bool

	asked         bool // for the credential
	credential    string
	credentialErr error
}

func (t *Transport) newCall(ctx context.Context, r *request) call {
	start := now()
	return call{t: t, request: r, started: start, budget: newBudget(ctx, t.config.Retry, start)}
}

// within returns the context for all that the call does but its attempts, which have
// deadlines of their own.
func (c *call) within(ctx context.Context) *bounded {
	c.ctx.parent, c.ctx.deadline = ctx, c.budget.end
	return &c.ctx
}

// subject names the call in messages. It leaves out the query, which may hold secrets.
func (c *call) subject() string {
	if c.record.ID != "" {
		return fmt.Sprintf("operation %q", c.record.ID)
	}
	return c.request.method + " " + c.request.url.EscapedPath()
}

// plan fixes the next attempt's deadline, or says why there will be no attempt.
func (c *call) plan(ctx context.Context) (*attempt, error) {
	start := now()
	if ctx.Err() != nil || start.After(c.budget.lastStart) {
		return nil, c.stopped(ctx)
	}
	return &attempt{started: start, deadline: earlier(start.Add(c.t.config.Retry.AttemptTimeout), c.budget.end)}, nil
}

// stopped says why the call cannot go on: its caller cancelled, or its time is spent.
func (c *call) stopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return context.Canceled
	}
	return c.budget.spent
}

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
	scope := t.profile.KeyHeader
	for _, name := range t.profile.Scope {
		scope += headerLine(name, h[name])
	}
	if t.profile.KeyOutlivesCredential || slices.Contains(t.profile.Scope, t.profile.CredentialHeader) {
		return scope
	}
	credential := h[t.profile.CredentialHeader]
	if len(credential) == 0 {
		credential = h["Cookie"] // a session, then
	}
	return scope + "\n" + t.bareCredential(strings.Join(credential, ","))
}
