package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

const xfinCredential = "SAFERETRY_CREDENTIAL_XFIN="

// leavePending makes a write through the application's own profile, and loses its answer.
func leavePending(s *site, fake *sandbox.Provider, p provider.Profile, config saferetry.Config, id, path string) {
	fake.Script(sandbox.ResetAfter())
	req := must(http.NewRequestWithContext(saferetry.WithOperation(s.Context(), id), http.MethodPost, config.BaseURL+path,
		strings.NewReader(`{"amount_brl":100.00,"receiver_wallet":"0x1","pix_key":"a@example.com","pix_key_type":"EMAIL"}`)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Tenant", "north")
	_, err := must(saferetry.NewTransport(p, config)).RoundTrip(req) //nolint:bodyclose // there is no response
	require.ErrorIs(s, err, saferetry.ErrPending)
}

func TestResumeFinishesAndTellsTheApplication(t *testing.T) {
	onBothStores(t, func(s *site) {
		fake := sandbox.NewXfin()
		config := s.fake(fake)
		leavePending(s, fake, provider.Xfin(), config, "order-42", "/v1/payouts")
		before := s.record("order-42")

		s.with("SAFERETRY_CREDENTIAL_VELLUS="+token).run(exitUsage, "resume", "order-42").says("SAFERETRY_CREDENTIAL_XFIN")
		s.with(xfinCredential+"another-partner").run(exitRefused, "resume", "order-42").says("not the credential")
		require.Equal(s, before, s.record("order-42"), "a wrong credential changes nothing")
		require.Len(s, fake.Requests(), 1)

		operator := s.with(xfinCredential + token + "\n")
		fake.Revoke(token)
		operator.run(exitPending, "resume", "order-42").says("401")
		fake.Restore(token)
		var v resumeView
		p := operator.run(exitOK, "resume", "order-42", "--json")
		p.decode(&v)
		assert.Equal(s, keystore.Succeeded, v.State)
		assert.NotContains(s, p.all(), token)
		s.recover(must(saferetry.NewPayouts(config)).Client)("order-42", keystore.Succeeded)

		s.run(exitOK, "resume", "order-42").says("nothing was sent")
		assert.Len(s, fake.Requests(), 3)
		assert.Len(s, fake.Ledger(), 1)
	})
}

func TestResumeReportsEachOutcome(t *testing.T) {
	s := newSQLiteSite(t).with("SAFERETRY_CREDENTIAL_VELLUS=renewed-token")
	fake, payments, pay := s.vellus()
	for id, fault := range map[string]sandbox.Fault{"declined": sandbox.Decline(), "crashed": sandbox.CrashAfter(), "expired": sandbox.Pass()} {
		require.ErrorIs(t, pay(id, fault.With(sandbox.ResetAfter()), sandbox.ResetBefore()), saferetry.ErrPending)
	}
	s.run(exitFailed, "resume", "declined").says("did NOT happen")
	s.run(exitUnknown, "resume", "crashed").says("a person must find out")

	sent := len(fake.Requests())
	s.edit("expired", func(r *keystore.Record) { r.FirstSent, r.KeyExpires = r.FirstSent.Add(-day), r.KeyExpires.Add(-day) })
	s.run(exitOK, "show", "expired").says("key is too old")
	s.run(exitUnknown, "resume", "expired").says("too old")
	must(payments.Prepare(t.Context(), s.store, "prepared", payment))
	s.run(exitRefused, "resume", "prepared").says("Recover")
	assert.Len(t, fake.Requests(), sent)
}

func TestResumeWithTheOldCredentialSettlesARotation(t *testing.T) {
	s, fake := newSQLiteSite(t), sandbox.NewXfin()
	config := s.fake(fake)
	leavePending(s, fake, provider.Xfin(), config, "order-42", "/v1/payouts")
	config.Credential = saferetry.Static("rotated")
	_, err := must(saferetry.NewPayouts(config)).Resume(t.Context(), "order-42")
	require.ErrorIs(t, err, saferetry.ErrCredentialChanged)

	s.run(exitOK, "show", "order-42").says("old credential", "saferetry resume order-42")
	s.with(xfinCredential+"rotated").run(exitRefused, "resume", "order-42")
	s.with(xfinCredential+token).run(exitOK, "resume", "order-42")
	assert.Len(t, fake.Ledger(), 1)
}

func TestResumeRefusesAProfileThatIsNotStock(t *testing.T) {
	s, fake := newSQLiteSite(t).with(xfinCredential+token), sandbox.NewXfin()
	config := s.fake(fake)
	for name, c := range map[string]struct {
		change func(*provider.Profile)
		says   string
	}{
		"name":         {func(p *provider.Profile) { p.Name = "mybank" }, `"mybank"`},
		"shorter life": {func(p *provider.Profile) { p.KeyTTL = time.Hour }, "resends a key for 57m30s"},
		"longer life":  {func(p *provider.Profile) { p.KeyTTL = 48 * time.Hour }, "resends a key for 1d22h"},
		"route":        {func(p *provider.Profile) { p.Routes = []string{"POST /v1/transfers"} }, "takes no key"},
		"kept header":  {func(p *provider.Profile) { p.Keep = []string{"X-Tenant"} }, "other headers"},
		"key header":   {func(p *provider.Profile) { p.KeyHeader = "X-Request-Id" }, "changed the headers"},
		"scope":        {func(p *provider.Profile) { p.Scope = []string{"X-Tenant"} }, "changed the headers"},
		"unpinned":     {func(p *provider.Profile) { p.KeyOutlivesCredential = true }, "changed the headers"},
	} {
		p := provider.Xfin()
		c.change(&p)
		leavePending(s, fake, p, config, name, strings.TrimPrefix(p.Routes[0], "POST "))
		before, sent := s.record(name), len(fake.Requests())
		s.run(exitRefused, "resume", name).says("nothing was sent", c.says)
		assert.Equal(t, before, s.record(name), name)
		assert.Len(t, fake.Requests(), sent, name)
	}
}

func TestEveryStockProfileIsResendable(t *testing.T) {
	s, fake := newSQLiteSite(t), sandbox.NewXfin()
	config := s.fake(fake)
	for name, path := range map[string]string{
		"vellus": "/v2/payment", "xfin": "/v1/payouts", "pegavez": "/api/salons/a%2Fb/customers",
		"stripe": "/v1/charges?expand=x", "adyen": "/v71/payments", "mollie": "/v2/payments",
	} {
		p, ok := stockProfile(name)
		require.True(t, ok, name)
		leavePending(s, fake, p, config, name, path)
		assert.NoError(t, resendable(new(s.record(name))), name)
	}
}
