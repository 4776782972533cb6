package provider

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestContracts(t *testing.T) {
	const day = 24 * time.Hour
	type contract struct {
		credential              string
		ttl                     time.Duration
		longestKey              int
		unpinned, absentIsProof bool
	}
	want := map[string]contract{
		"vellus":  {"Authorization Bearer", day, 128, true, false},
		"xfin":    {"X-Api-Key ", day, 255, false, false},
		"pegavez": {"Authorization Bearer", day, 255, false, true},
		"stripe":  {"Authorization Bearer", day, 255, false, false},
		"adyen":   {"X-Api-Key ", 7 * day, 64, false, false},
		"mollie":  {"Authorization Bearer", time.Hour, 255, false, false},
		"generic": {"Authorization Bearer", time.Hour, 255, false, false},
	}
	scopes := map[string][]string{
		"stripe": {"Stripe-Account", "Stripe-Context"}, "adyen": {"Authorization"}, "generic": {"X-Api-Key", "Api-Key"},
	}
	for _, p := range profiles() {
		p, err := p.Checked()
		require.NoError(t, err)
		longest := 300
		for p.KeyRule.Check(strings.Repeat("k", longest)) != nil {
			longest--
		}
		assert.Equal(t, "Idempotency-Key", p.KeyHeader)
		assert.Equal(t, scopes[p.Name], p.Scope, p.Name)
		assert.Equal(t, want[p.Name], contract{p.CredentialHeader + " " + p.CredentialScheme, p.KeyTTL, longest, p.KeyOutlivesCredential, p.AbsentIsProof}, p.Name)
	}
}

func TestCheckedTidiesACopy(t *testing.T) {
	p := Generic(time.Hour, "POST /orders")
	p.KeyHeader, p.CredentialHeader, p.CredentialScheme = " x-request-id ", " ", "Basic "
	p.Keep, p.Scope = []string{"api-version"}, []string{"TENANT "}
	got, err := p.Checked()
	require.NoError(t, err)
	assert.Equal(t, []string{"X-Request-Id", "Authorization", "Basic", "Api-Version", "Tenant"},
		[]string{got.KeyHeader, got.CredentialHeader, got.CredentialScheme, got.Keep[0], got.Scope[0]})

	got.Routes[0] = "POST /other"
	assert.Equal(t, []string{"POST /orders", "api-version"}, []string{p.Routes[0], p.Keep[0]})
}

func TestCheckedRefuses(t *testing.T) {
	for _, c := range []struct {
		cause  string
		change func(*Profile)
	}{
		{"Name", func(p *Profile) { p.Name = "" }},
		{"Name", func(p *Profile) { p.Name = "my api" }},
		{"Name", func(p *Profile) { p.Name = strings.Repeat("n", 65) }},
		{"route", func(p *Profile) { p.Routes = nil }},
		{"KeyTTL", func(p *Profile) { p.KeyTTL = 0 }},
		{"KeyTTL", func(p *Profile) { p.KeyTTL = -time.Hour }},
		{"UUID", func(p *Profile) { p.KeyRule.Max = 32 }},
		{"UUID", func(p *Profile) { p.KeyRule.Symbols = "_" }},
		{"not a header name", func(p *Profile) { p.KeyHeader = "Idempotency-Key:" }},
		{"not a header name", func(p *Profile) { p.ReplayHeaders = []string{"Replayed: true"} }},
		{"not a header name", func(p *Profile) { p.Scope = []string{""} }},
		{"carries the key", func(p *Profile) { p.Keep = []string{"idempotency-key"} }},
		{"carries the key", func(p *Profile) { p.KeyHeader = "authorization" }},
		{"ReplayStatus", func(p *Profile) { p.ReplayStatus = 409 }}, // a repeat of a success would read as rejected
		{"never stored", func(p *Profile) { p.CredentialHeader, p.Keep = "X-API-KEY", []string{"x-api-key"} }},
		{"never stored", func(p *Profile) { p.CredentialHeader, p.Keep = "X-Api-Key", []string{"authorization"} }},
		{"never stored", func(p *Profile) { p.Keep = []string{"cookie"} }},
	} {
		p := Generic(time.Hour, "POST /orders")
		c.change(&p)
		_, err := p.Checked()
		assert.ErrorContains(t, err, c.cause)
	}
}

func TestKeyRule(t *testing.T) {
	vellus := Vellus().KeyRule
	for _, c := range []struct {
		rule       KeyRule
		key, cause string
	}{
		{KeyRule{}, "!", ""},
		{KeyRule{}, `"a/~"`, ""},
		{KeyRule{}, "", "needs 1 to 255"},
		{KeyRule{}, "a b", "' '"},
		{KeyRule{}, "a\r\n", `'\r'`},
		{KeyRule{}, "a\x7f", "not allowed"},
		{KeyRule{}, "a\xff", "not allowed"},
		{KeyRule{Symbols: "ç"}, "ação", "'ç'"},
		{vellus, "Az09_:-x", ""},
		{vellus, "1234567", "has 7 characters and needs 8 to 128"},
		{vellus, "order/4242", "'/'"},
	} {
		if err := c.rule.Check(c.key); c.cause == "" {
			assert.NoError(t, err, c.key)
		} else {
			assert.ErrorContains(t, err, c.cause)
		}
	}
}

func TestParseProblem(t *testing.T) {
	for body, want := range map[string]Problem{
		`{"type":"t","title":"x","code":"c","traceId":"id","message":"m"}`: {"c", "t", "x", "id"},
		`{"error":{"type":"t","code":"c","message":"x"}}`:                  {"c", "t", "x", ""},
		`{"errorCode":"704","errorType":"t","message":"x"}`:                {"704", "t", "x", ""},

		`{"CODE":"c","TraceID":"id"}`:    {Code: "c", TraceID: "id"},
		`{"error":"x","message":"m"}`:    {Title: "x"},
		`{"code":409,"title":"x"}`:       {Title: "x"},
		"\uFEFF" + `{"title":"Horário"}`: {Title: "Horário"},

		`{"code":"c"`: {}, `[{"code":"c"}]`: {}, "null": {}, "": {}, page: {},
	} {
		assert.Equal(t, want, ParseProblem([]byte(body)), body)
	}
}

func TestHasCode(t *testing.T) {
	for p, want := range map[Problem]bool{
		{Code: " Key-Reused "}:                   true,
		{Type: "KEY_REUSED"}:                     true,
		{Type: "https://a.example/key-reused/"}:  true,
		{Type: "https://a.example/e#key_reused"}: true,
		{Type: "urn:error:key_reused"}:           true,
		{Type: "https://a.example/key_reused/2"}: false,
		{Code: "not_key_reused"}:                 false,
		{Title: "key_reused"}:                    false,
	} {
		assert.Equal(t, want, p.HasCode("KEY_REUSED"), "%+v", p)
		assert.False(t, p.HasCode(""))
	}
}
