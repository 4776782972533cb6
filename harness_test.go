package saferetry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

// An open connection keeps a goroutine, so this finds both kinds of leak.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	orderID        = "order-42/charge"
	firstToken     = "first-token"
	keyHeader      = "Idempotency-Key"
	attemptTimeout = 15 * time.Second // the default
	maxElapsed     = 3 * time.Minute  // the default
)

// contract is a profile, its fake, and one keyed route.
type contract struct {
	profile  provider.Profile
	fake     func() *sandbox.Provider
	path     string
	template string
}

var (
	onVellus  = contract{provider.Vellus(), sandbox.NewVellus, "/v2/payment", `{"amount":%d}`}
	onXfin    = contract{provider.Xfin(), sandbox.NewXfin, "/v1/payouts", `{"amount_brl":%d}`}
	onPegaVez = contract{provider.PegaVez(), sandbox.NewPegaVez, "/api/salons/s1/customers", `{"name":"Customer %d"}`}
)

func (c contract) body(n int) string { return fmt.Sprintf(c.template, n) }

// rig is a transport in front of a fake provider.
type rig struct {
	contract
	t         *testing.T
	fake      *sandbox.Provider
	store     *spyStore
	config    saferetry.Config
	transport *saferetry.Transport
}

type setting = func(*saferetry.Config)

func newRig(t *testing.T, c contract) *rig {
	r := &rig{contract: c, t: t, fake: c.fake(), store: &spyStore{Store: keystore.NewMemory()}}
	t.Cleanup(r.fake.Close)
	r.config = saferetry.Config{BaseURL: sandbox.URL, Store: r.store, Base: r.fake.Transport(), Credential: saferetry.Static(firstToken)}
	return r.with()
}

// with returns another transport on the same store and provider, as a second process has.
func (r *rig) with(settings ...setting) *rig {
	r.t.Helper()
	next := *r
	for _, set := range settings {
		set(&next.config)
	}
	var err error
	next.transport, err = saferetry.NewTransport(next.profile, next.config)
	require.NoError(r.t, err)
	return &next
}

func oneAttempt(c *saferetry.Config)    { c.Retry.MaxAttempts = 1 }
func ownCredential(c *saferetry.Config) { c.Credential = nil }
func token(s string) setting            { return func(c *saferetry.Config) { c.Credential = saferetry.Static(s) } }
func via(rt http.RoundTripper) setting  { return func(c *saferetry.Config) { c.Base = rt } }
func baseURL(u string) setting          { return func(c *saferetry.Config) { c.BaseURL = u } }
func account(name string) setting       { return func(c *saferetry.Config) { c.Account = name } }

// bubble runs test on a fake clock.
func bubble(t *testing.T, c contract, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, c)) })
}

func subBubble(t *testing.T, name string, c contract, test func(*testing.T, *rig)) {
	t.Run(name, func(t *testing.T) { bubble(t, c, test) })
}

func onEachProvider(t *testing.T, test func(*testing.T, *rig)) {
	for _, c := range []contract{onVellus, onXfin, onPegaVez} {
		subBubble(t, c.profile.Name, c, test)
	}
}

// request is for the provider, unless path is a whole URL. An empty id names no operation.
func (r *rig) request(id, method, path, body string) *http.Request {
	ctx := r.t.Context()
	if id != "" {
		ctx = saferetry.WithOperation(ctx, id)
	}
	if strings.HasPrefix(path, "/") {
		path = r.config.BaseURL + path
	}
	req, err := http.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
	require.NoError(r.t, err)
	req.Header.Set("Content-Type", "application/json")
	return req
}

func (r *rig) order(id string, n int) *http.Request {
	return r.request(id, http.MethodPost, r.path, r.body(n))
}

func (r *rig) do(req *http.Request) told { return hear(r.transport.RoundTrip(req)) }
func (r *rig) pay() told                 { return r.do(r.order(orderID, 100)) }
func (r *rig) payChanged() told          { return r.do(r.order(orderID, 200)) }

func (r *rig) resume(id string) told { return hear(r.transport.Resume(r.t.Context(), id)) }

func (r *rig) through(client *http.Client, req *http.Request) told {
	client.Transport = r.transport
	return hear(client.Do(req))
}

// within gives req a deadline.
func (r *rig) within(d time.Duration, req *http.Request) *http.Request {
	ctx, cancel := context.WithTimeout(req.Context(), d)
	r.t.Cleanup(cancel)
	return req.WithContext(ctx)
}

// loseAnswer leaves the order Pending, with its effect in the ledger.
func (r *rig) loseAnswer() told {
	r.t.Helper()
	r.fake.Script(sandbox.ResetAfter())
	got := r.with(oneAttempt).pay()
	r.expect(got, toldPending, 1)
	return got
}

// always gives the fault to each request that has no scripted one.
func (r *rig) always(f sandbox.Fault) {
	r.fake.Inject(func(sandbox.Request) sandbox.Fault { return f })
}

func (r *rig) stored() keystore.Record {
	r.t.Helper()
	stored, err := r.store.Store.Load(r.t.Context(), orderID)
	require.NoError(r.t, err)
	return stored
}

func (r *rig) sent() int { return len(r.fake.Requests()) }

// keys returns the different keys that were sent, in order.
func (r *rig) keys() (keys []string) {
	for _, req := range r.fake.Requests() {
		if !slices.Contains(keys, req.Key) {
			keys = append(keys, req.Key)
		}
	}
	return keys
}

// expect checks what the caller was told, and the ledger once late requests have landed.
func (r *rig) expect(got told, want telling, effects int) {
	r.t.Helper()
	require.Equal(r.t, want, got.telling(), "status %d, error %v", got.status, got.err)
	r.fake.Wait()
	require.Len(r.t, r.fake.Ledger(), effects, "effects in the ledger")
}

// expectUntouched checks that a call was refused with nothing stored or sent.
func (r *rig) expectUntouched(got told, cause string) {
	r.t.Helper()
	r.expect(got, toldNoOutcome, 0)
	require.ErrorIs(r.t, got.err, saferetry.ErrInvalid)
	require.ErrorContains(r.t, got.err, cause)
	require.Zero(r.t, r.sent())
	require.Zero(r.t, r.store.saves.Load())
}

// told is all that a caller can see.
type told struct {
	status  int
	header  http.Header
	body    string
	bodyErr error
	info    saferetry.Info
	managed bool
	err     error
	failure *saferetry.Error
}

func hear(resp *http.Response, err error) told {
	if err != nil {
		got := told{err: err}
		if errors.As(err, &got.failure) {
			got.info = got.failure.Info
		}
		return got
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	got := told{status: resp.StatusCode, header: resp.Header, body: string(body), bodyErr: err}
	got.info, got.managed = saferetry.InfoOf(resp)
	return got
}

type telling string

const (
	toldSuccess   telling = "a 2xx response"
	toldNo        telling = "another response"
	toldFailed    telling = "ErrFailed"
	toldPending   telling = "ErrPending"
	toldUnknown   telling = "ErrUnknown"
	toldNoOutcome telling = ""
)

// telling joins every outcome that matches, so that two at once equal none of the constants.
func (got told) telling() (all telling) {
	switch {
	case got.status/100 == 2:
		return toldSuccess
	case got.err == nil:
		return toldNo
	}
	for name, outcome := range map[telling]error{toldFailed: saferetry.ErrFailed, toldPending: saferetry.ErrPending, toldUnknown: saferetry.ErrUnknown} {
		if errors.Is(got.err, outcome) {
			all += name
		}
	}
	return all
}

func inBackground(call func() told) <-chan told {
	done := make(chan told, 1)
	go func() { done <- call() }()
	return done
}

type saveHook = func(ctx context.Context, n int, r keystore.Record) error

// spyStore counts reads and writes and can fail them. Like a database, it honours the context.
type spyStore struct {
	keystore.Store
	loads, saves atomic.Int32
	beforeSave   saveHook
	loadErr      error
}

func (s *spyStore) Load(ctx context.Context, id string) (keystore.Record, error) {
	s.loads.Add(1)
	if err := errors.Join(s.loadErr, ctx.Err()); err != nil {
		return keystore.Record{}, err
	}
	return s.Store.Load(ctx, id)
}

func (s *spyStore) Save(ctx context.Context, r keystore.Record) error {
	if n := int(s.saves.Add(1)); s.beforeSave != nil {
		if err := s.beforeSave(ctx, n, r); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.Store.Save(ctx, r)
}

type tripFunc func(*http.Request) (*http.Response, error)

func (f tripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func headerOf(pairs ...string) http.Header {
	h := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		h.Add(pair[0], pair[1])
	}
	return h
}

// page is a gateway's own answer.
func page(status int, header ...string) sandbox.Fault {
	return sandbox.Gateway(status, headerOf(header...), "<html>gateway</html>")
}
