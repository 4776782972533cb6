package saferetry

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// Transport is an [http.RoundTripper] that gives each operation at one provider at
// most one effect. It is safe for concurrent use; make one and share it.
type Transport struct {
	profile       provider.Profile
	config        Config
	endpoint      endpoint
	origin        origin
	rules         rules
	frozenHeaders []string
	plain         bool // credentials are refused, because they would travel in clear

	base    base
	gate    gate
	unnamed unnamed
}

// NewTransport returns a transport for the API that p describes, at c.BaseURL. It
// does no I/O.
func NewTransport(p provider.Profile, c Config) (*Transport, error) {
	if len(c.Routes) > 0 {
		p.Routes = c.Routes
	}
	p, profileErr := p.Checked()
	c, configErr := c.checked()
	e, endpointErr := newEndpoint(c.BaseURL, p.Routes)
	if err := errors.Join(profileErr, configErr, endpointErr); err != nil {
		return nil, fmt.Errorf("saferetry: %w", err)
	}
	owner := digest(nil, p.Name, e.String(), c.Account)
	t := &Transport{
		profile: p, config: c, endpoint: e, base: base{chosen: c.Base},
		origin:        origin{p.Name, e.String(), c.Account, hex.EncodeToString(owner[:12])},
		rules:         rules{p.KeyTTL, c.Retry.AttemptTimeout, len(p.ReplayHeaders) > 0, c.Reconciler != nil},
		frozenHeaders: append([]string{"Content-Type", "Content-Encoding", "Accept", "Host"}, p.Keep...),
		plain:         e.exposed() && !c.AllowPlainHTTP,
	}
	if t.plain && c.Credential != nil {
		return nil, fmt.Errorf("saferetry: %w", errPlainHTTP)
	}
	return t, nil
}

// RoundTrip sends req, which it leaves unchanged, and closes its body.
//
// A write to a keyed route is stored, sent and retried under one key; name it with
// [WithOperation]. Other writes to the provider are sent again only when they
// provably had no effect. Reads are retried. Other hosts are left to Config.Base.
//
// For a write, a response is returned only when it is the truth: a success, or the
// provider's answer to a failure. [InfoOf] says which, for a provider whose statuses
// do not. Otherwise the error is an [*Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ours := t.endpoint.serves(req.URL)
	read := isRead(normalMethod(req.Method))
	id, named := operationFrom(req.Context())
	fromProvider, fromElsewhere := t.endpoint.redirectedFrom(req)
	if (!ours && (read || !named)) || (read && fromElsewhere) {
		if fromProvider {
			req = t.withoutCredential(req)
		}
		return t.base.current().RoundTrip(req)
	}
	if req.Body != nil {
		defer req.Body.Close()
	}
	if !ours {
		return nil, invalid(t.errOtherHost(id))
	}
	if fromElsewhere {
		return nil, invalid(errors.New("another host redirected a write to the provider"))
	}
	r, err := t.capture(req)
	if err != nil {
		return nil, invalid(err)
	}
	var answer reply
	if read || (r.route == "" && !named) {
		answer, err = t.unkeyed(req.Context(), r)
	} else {
		answer, err = t.keyed(req.Context(), r, id, named)
	}
	if err != nil {
		return nil, err
	}
	return answer.http(req), nil
}

func (t *Transport) unkeyed(ctx context.Context, r *request) (reply, error) {
	var u unkeyedCall
	u.start(ctx, t, r)
	u.streams = isRead(r.method)
	return u.run(ctx)
}

func (t *Transport) errOtherHost(id string) error {
	return fmt.Errorf("operation %q is for another host than %s, where this transport cannot protect it", id, t.endpoint)
}

// withoutCredential is for redirects, on which net/http forwards a header such as X-Api-Key.
func (t *Transport) withoutCredential(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	secret := append([]string{t.profile.CredentialHeader, "Authorization"}, t.profile.Scope...)
	maps.DeleteFunc(req.Header, func(name string, _ []string) bool {
		return name == "Referer" || slices.ContainsFunc(secret, func(s string) bool { return strings.EqualFold(s, name) })
	})
	return req
}

// Lookup returns what is stored about an operation, and sends nothing. The error
// matches [keystore.ErrNotFound] if there is no record, and [ErrMismatch] if it
// belongs to another provider, base URL or account.
func (t *Transport) Lookup(ctx context.Context, id string) (keystore.Record, error) {
	if err := checkID(id); err != nil {
		return keystore.Record{}, invalid(err)
	}
	r, err := t.config.Store.Load(ctx, id)
	switch {
	case err != nil:
		return keystore.Record{}, fmt.Errorf("saferetry: look up operation %q: %w", id, err)
	case r.Owner != t.origin.owner:
		return keystore.Record{}, mismatch(&r, t.origin.owner)
	}
	return r, nil
}

// Resume finishes an operation from its stored bytes, and returns what the original
// call would. For one that has succeeded or failed, it gives the stored outcome and
// sends nothing. The credential comes from Config.Credential.
func (t *Transport) Resume(ctx context.Context, id string) (*http.Response, error) {
	k, answer, err := t.resume(ctx, id)
	if err != nil {
		return nil, err
	}
	return answer.http((&http.Request{Method: k.request.method, URL: k.request.url, Header: http.Header{}}).WithContext(ctx)), nil
}

func (t *Transport) resume(ctx context.Context, id string) (*keyedCall, reply, error) {
	r, err := t.Lookup(ctx, id)
	if err != nil {
		return nil, reply{}, err
	}
	k, err := t.resumeCall(ctx, r)
	if err != nil {
		return nil, reply{}, err
	}
	answer, err := k.run(ctx)
	return k, answer, err
}

// resumeCall makes a call from one of this transport's own records.
func (t *Transport) resumeCall(ctx context.Context, r keystore.Record) (*keyedCall, error) {
	u, err := url.Parse(r.Request.URL)
	if err != nil || (!r.Purged && !t.endpoint.serves(u)) {
		return nil, fmt.Errorf("saferetry: operation %q: its URL is not the provider's: %w", r.ID, keystore.ErrDamaged)
	}
	stored := &request{method: r.Request.Method, url: u, body: r.Request.Body, route: t.endpoint.route(r.Request.Method, u)}
	if stored.route == "" && (unfinished(r.State) || r.Reason == keystore.CredentialChanged) {
		return nil, fmt.Errorf("saferetry: operation %q is %s, but its route is no longer a keyed one, so it cannot be resent: restore the route, or use Resolve", r.ID, r.State)
	}
	k := &keyedCall{loaded: true}
	k.start(ctx, t, stored)
	k.record, k.intent = r, intent{origin: &t.origin, fingerprint: r.Fingerprint, resuming: true}
	return k, nil
}

// CloseIdleConnections closes the idle connections of Config.Base, or of the default
// transport. [http.Client.CloseIdleConnections] calls it.
func (t *Transport) CloseIdleConnections() { t.base.closeIdle() }
