package provider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// circumstance is how a row differs from a first attempt under a key of our own.
type circumstance func(*Answer)

func inDoubt(a *Answer)    { a.InDoubt = true }
func callersKey(a *Answer) { a.OwnKey = false }
func noKey(a *Answer)      { a.Keyed, a.OwnKey = false, false }
func truncated(a *Answer)  { a.Truncated = true }

func header(name, value string) circumstance {
	return func(a *Answer) { a.Header.Set(name, value) }
}

func asked(body string) circumstance { return func(a *Answer) { a.RequestBody = []byte(body) } }

var (
	replayed      = header("Idempotent-Replayed", "true")
	replayedOther = header("Idempotency-Replayed", "true")
)

const page = "<html><body>Bad gateway</body></html>"

type row struct {
	name   string
	want   Verdict
	status int
	body   string
	with   []circumstance
}

func is(want Verdict, name string, status int, body string, with ...circumstance) row {
	return row{name, want, status, body, with}
}

// judge runs each row under several media types, which must make no difference.
func judge(t *testing.T, p Profile, rows ...row) {
	t.Helper()
	p, err := p.Checked()
	require.NoError(t, err)
	for _, r := range rows {
		for _, media := range []string{"", "application/json", "Application/Problem+JSON; charset=UTF-8", "text/html"} {
			a := Answer{Status: r.status, Header: http.Header{"Content-Type": {media}}, Body: []byte(r.body), Keyed: true, OwnKey: true}
			for _, change := range r.with {
				change(&a)
			}
			assert.Equal(t, r.want, p.Judge(a), "%s: %s, as %q", p.Name, r.name, media)
		}
	}
}

func profiles() []Profile {
	return []Profile{Vellus(), Xfin(), PegaVez(), Stripe(), Adyen(), Mollie(), Generic(time.Hour, "POST /orders")}
}

func TestEveryProfile(t *testing.T) {
	for _, p := range profiles() {
		judge(t, p,
			is(Done, "created", 201, `{"id":"1"}`),
			is(Done, "created, with a byte order mark", 201, "\uFEFF{\"id\":\"1\"}\r\n"),
			is(Done, "an action with no key and no body", 204, "", noKey),
			is(Unclear, "informational", 103, ""),
			is(Redirected, "see other", 303, ""),
			is(Redirected, "temporary redirect", 307, page),
			is(Refused, "a gateway's 400", 400, page),
			is(Refused, "unauthorized", 401, `{"error":"bad token","title":"bad token"}`, inDoubt),
			is(Refused, "forbidden", 403, page, inDoubt),
			is(Refused, "not found", 404, `{"title":"no route"}`, inDoubt),
			is(Unclear, "request timeout", 408, "", replayed, replayedOther),
			is(Unclear, "an unreadable 409 with no key", 409, page, noKey),
			is(Refused, "a readable 409 with no key", 409, `{}`, noKey),
			is(Unclear, "a cut error", 422, `{"title":"x"`, truncated, replayed, replayedOther),
			is(Busy, "rate limit", 429, `{"code":"slow_down"}`),
			is(Busy, "rate limit, marked", 429, "", replayed, replayedOther),
			is(Unclear, "a bare 500", 500, ""),
			is(Unclear, "a gateway's 502", 502, page, inDoubt),
			is(Unclear, "a gateway's 503", 503, page),
			is(Unclear, "a status that HTTP does not have", 999, "{}"),
		)
		if p.Confirms != nil {
			judge(t, p, is(Unclear, "a proxy's 200", 200, page), is(Unclear, "half of a body", 201, `{"id":`))
		}
	}
}

func TestGeneric(t *testing.T) {
	judge(t, Generic(time.Hour, "POST /orders"),
		is(Done, "any 2xx", 200, "OK"),
		is(Done, "XML", 201, "<order/>"),
		is(InProgress, "conflict", 409, page),
		is(Rejected, "a stored conflict", 409, "{}", replayed),
		is(Rejected, "a stored 422", 422, "{}", replayedOther, inDoubt),
		is(Rejected, "a marker in capitals", 402, "{}", header("idempotent-replayed", " TRUE ")),
		is(Refused, "a marker that says no", 402, "{}", header("Idempotent-Replayed", "false")),
		is(Refused, "invalid input under a new key", 422, `{"title":"bad amount"}`),
		is(Mismatch, "422 about the key", 422, `{"title":"IDEMPOTENCY-KEY is already used"}`),
		is(Mismatch, "422 under the caller's key", 422, "{}", callersKey),
		is(Mismatch, "422 in doubt", 422, "{}", inDoubt),
		is(CannotTell, "a stored 500", 500, "{}", replayed),
	)
}

func FuzzJudge(f *testing.F) {
	for _, body := range []string{
		"", page, "null", "[]", "\uFEFF{}", `{"code":"idempotency_mismatch","title":7}`, `{"type":"x/IDEMPOTENCY_KEY_REUSED/"}`,
		`{"error":{"type":"card_error"}}`, `{"error":"no"}`, `{"errorCode":"704"}`, `{"errorCode":"703"}`,
		`{"resultCode":"Refused"}`, `{"amount_brl":1e400}`,
	} {
		for _, status := range []uint16{200, 402, 409, 422, 503} {
			f.Add(status, []byte(body), uint8(status), "true")
		}
	}
	all := profiles()
	f.Fuzz(func(t *testing.T, status uint16, body []byte, flags uint8, mark string) {
		a := Answer{
			Status: int(status % 1000), Header: http.Header{}, Body: body, RequestBody: []byte(`{"amount_brl":100}`),
			Keyed: flags&1 != 0, OwnKey: flags&2 != 0, InDoubt: flags&4 != 0, Truncated: flags&8 != 0,
		}
		for i, name := range []string{"Idempotent-Replayed", "Idempotency-Replayed", "Stripe-Should-Retry", "Transient-Error"} {
			if flags&(16<<i) != 0 {
				a.Header.Set(name, mark)
			}
		}
		before, class := string(body), a.Status/100
		assert.False(t, ParseProblem(body).HasCode(""))
		for _, p := range all {
			adyen := p.Name == "adyen" && a.Keyed
			switch v := p.Judge(a); v {
			case Done:
				assert.Equal(t, 2, class, "%s: only a 2xx is a success", p.Name)
			case Rejected, Refused:
				assert.True(t, !a.Truncated && a.Status != 408 && (class == 4 || adyen && class == 2), "%s: %s without proof", p.Name, v)
			case Busy:
				assert.True(t, a.Status == 429 || adyen && a.Status == 503, "%s: it may have run", p.Name)
			case InProgress, Unclear, Redirected, Mismatch, CannotTell:
			default:
				t.Errorf("%s: no such verdict: %q", p.Name, v)
			}
		}
		assert.Equal(t, before, string(body))
	})
}
