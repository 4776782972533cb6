package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/internal/pgtest"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestStatusNeedsNoSecret(t *testing.T) {
	onBothStores(t, func(s *site) {
		_, _, pay := s.vellus()
		monitor := s.with(envSecret + "=")
		monitor.run(exitOK, "status").says("Nothing needs attention")
		require.NoError(s, pay("order-1"))
		require.ErrorIs(s, pay("order-2", sandbox.ResetAfter(), sandbox.ResetAfter()), saferetry.ErrPending)
		monitor.run(exitOK, "status").says("PREPARED PENDING UNKNOWN SUCCEEDED FAILED vellus 0 1 0 1 0", "Oldest open: order-2")
		monitor.run(exitAttention, "status", "--max-age", "1ms").says("saferetry show order-2")
		monitor.run(exitAttention, "status", "--expiring-within", "1 day").says("Key expiry: order-2")

		require.ErrorIs(s, pay("order-3", sandbox.CrashAfter()), saferetry.ErrUnknown)
		var v statusView
		monitor.run(exitAttention, "status", "--json").decode(&v)
		assert.Equal(s, map[keystore.State]int64{"prepared": 0, "pending": 1, "succeeded": 1, "failed": 0, "unknown": 1}, v.Counts["vellus"])
		assert.Equal(s, "order-2", v.OldestOpen.ID)
		assert.Len(s, v.Attention, 1)
	})
}

func TestStatusFlagsOutcomesThatNeverReachTheHandler(t *testing.T) {
	onBothStores(t, func(s *site) {
		now := time.Now()
		old := now.Add(-3 * time.Hour)
		save := func(id string, state keystore.State, created, updated, due time.Time) {
			require.NoError(s, s.store.Save(s.Context(), keystore.Record{ID: id, Version: 1, State: state, Created: created, Updated: updated, Due: due}))
		}
		monitor := s.with(envSecret + "=")
		save("delivered", keystore.Succeeded, old, old, time.Time{})
		save("just-resolved", keystore.Succeeded, old, now, now)
		save("young-and-failing", keystore.Failed, now, now, now.Add(time.Minute))
		monitor.run(exitOK, "status")

		save("handler-fails", keystore.Succeeded, old.Add(-time.Hour), now, now.Add(time.Minute))
		monitor.run(exitAttention, "status").says("1 with an outcome", "saferetry show handler-fails")
		save("nobody-recovers", keystore.Failed, old, old, old)
		monitor.run(exitOK, "status", "--max-age", "5h")
		save("unknown", keystore.Unknown, old, old, old)
		save("no-outcome", keystore.Pending, old, old, old)
		var v statusView
		monitor.run(exitAttention, "status", "--json").decode(&v)
		assert.Equal(s, 3, v.UndeliveredCount)
		assert.Equal(s, "handler-fails", v.OldestUndelivered.ID)
	})
}

func TestListFilters(t *testing.T) {
	onBothStores(t, func(s *site) {
		for i, r := range []keystore.Record{
			{ID: "order-42/charge", Key: "k1", Provider: "vellus", State: keystore.Succeeded},
			{ID: "order-42/booking", Key: "k2", Provider: "pegavez", State: keystore.Unknown},
			{ID: "order-7/payout", Key: "quoted-by-support", Provider: "MyBank", State: keystore.Pending},
		} {
			r.Version, r.Created = 1, time.Date(2020, 1, 30+i, 12, 0, 0, 0, time.UTC)
			r.Updated = r.Created
			require.NoError(s, s.store.Save(s.Context(), r))
		}
		s = s.with(envSecret + "=")
		for args, want := range map[string]string{
			"":                       "order-42/charge order-42/booking order-7/payout",
			"ORDER-42/":              "order-42/charge order-42/booking",
			"quoted-by-support":      "order-7/payout",
			"--state Open":           "order-42/booking order-7/payout",
			"--provider Pega-Vez":    "order-42/booking",
			"--provider mybank":      "order-7/payout",
			"--provider xfin":        "",
			"--before 2020-01-31":    "order-42/charge",
			"--since 2020/2/1":       "order-7/payout",
			"--since 30d":            "",
			"--state open --limit 1": "order-42/booking",
		} {
			var ids []string
			for line := range strings.Lines(s.run(exitOK, strings.Fields("list --json "+args)...).out.String()) {
				ids = append(ids, strings.Split(line, `"`)[3])
			}
			assert.Equal(s, want, strings.Join(ids, " "), args)
		}
		s.run(exitOK, "list", "--limit", "1").says("2020-01-30T12:00:00Z", "vellus succeeded order-42/charge", "There are more")
		s.run(exitUsage, "list", "--provider", "velus").says("MyBank")
		s.run(exitUsage, "list", "--state", "paid").says("succeeded")
		s.run(exitUsage, "list", "--since", "01/02/2027").says("ambiguous")
		s.run(exitUsage, "list", "--since", "1d", "--before", "2d").says("earlier")
	})
}

func TestShow(t *testing.T) {
	onBothStores(t, func(s *site) {
		fake, payments, pay := s.vellus()
		require.NoError(s, pay("paid"))
		require.ErrorIs(s, pay("declined", sandbox.Decline()), saferetry.ErrFailed)
		require.ErrorIs(s, pay("lost", sandbox.ResetAfter(), sandbox.ResetAfter()), saferetry.ErrPending)
		must(payments.Prepare(s.Context(), s.store, "prepared", payment))
		fake.Script(sandbox.CrashAfter())
		_, err := payments.Do(s.Context(), "crashed", saferetry.Call{
			Path: "/v2/payment", Query: url.Values{"card": {"private-query"}}, Body: []byte(`{"amount":1,"sellerId":"s","buyerId":"private-buyer"}`),
		})
		require.ErrorIs(s, err, saferetry.ErrUnknown)

		s.run(exitOK, "show", " paid ").says("paid: it HAPPENED", "attempt 1 done 201", "the provider accepted it")
		s.run(exitOK, "show", "declined").says("it did NOT happen", "402")
		s.run(exitOK, "show", "lost").says("it MAY have happened", "SAFERETRY_CREDENTIAL_VELLUS", "saferetry resume lost")
		s.run(exitOK, "show", "prepared").says("NOT happened YET", "To cancel it")
		s.run(exitNotFound, "show", "PAID").says("saferetry list PAID")
		for _, format := range []string{"--json=false", "--json"} {
			p := s.run(exitOK, "show", "crashed", format).says("cannot tell", "Ask Vellus support", s.record("crashed").Key)
			assert.NotContains(s, p.all(), "private")
			p = s.run(exitOK, "show", "crashed", format, "--bodies").says("private-query", "private-buyer")
			assert.NotContains(s, p.all(), token)
		}

		s = s.with(envSecret + "=")
		s.run(exitOK, "show", "paid").says("it HAPPENED", "Set SAFERETRY_SECRET")
		s.run(exitNotFound, "show", "nothing")
		s.run(exitUsage, "show", "paid", "--bodies").says(envSecret)
		s.with(envSecret+"="+otherSecret).run(exitFault, "show", "paid").says("not the store's secret")
		s.with(envOlderSecret+"=short").with(envSecret+"="+testSecret).run(exitUsage, "show", "paid").says(envOlderSecret)
	})
}

func TestStoredTextWritesNoControlCodes(t *testing.T) {
	const codes = "\x1b\a\r\x7f\u009b\u0085\u202e\u2066\u200f\u2028\U000e0041"
	const text = "a" + codes + "\nforged\tz"
	onBothStores(t, func(s *site) {
		id, now := "order"+text, time.Now()
		require.NoError(s, s.store.Save(s.Context(), keystore.Record{
			ID: id, Key: text, Version: 1, State: keystore.Pending, Provider: text, Account: text, BaseURL: text, RetiredKeys: []string{text},
			Created: now.Add(-2 * time.Hour), Updated: now, KeyExpires: now.Add(time.Hour),
			Request:  keystore.Request{Method: text, URL: text, Header: http.Header{text: {text}}, Body: []byte(text + "\x9b\xff")},
			Response: &keystore.Response{StatusCode: 500, Body: []byte(`{"code":"\u001b[2J","traceId":"\u009b"}`)},
			History:  []keystore.Entry{{At: now, Attempt: 1, Error: text, Verdict: text}, {At: now, By: text, Note: text}},
		}))
		for _, args := range [][]string{
			{"status"}, {"list"}, {"list", "--provider", "x"}, {"show", id, "--bodies"}, {"show", id + "x"}, {"resume", id},
			{"resolve", id, "--happened", "--note", "n", "--yes"},
		} {
			for _, format := range []string{"--json=false", "--json"} {
				p := s.start(nil, "saferetry", append(args, format)...)
				_ = p.cmd.Wait()
				p.says("forged")
				assert.False(s, strings.ContainsAny(p.all(), codes+"\t") || !utf8.ValidString(p.all()), "%q", p.all())
				assert.NotContains(s, p.all(), "\nforged")
			}
		}
		var v struct {
			ID      string
			Request struct {
				Body []byte `json:"body_base64"`
			}
		}
		s.run(exitOK, "show", id, "--bodies", "--json").decode(&v)
		assert.Equal(s, id, v.ID, "JSON keeps the exact text")
		assert.Equal(s, text+"\x9b\xff", string(v.Request.Body))
	})
}

func TestAMistypedStoreIsNeverCreated(t *testing.T) {
	s := newSQLiteSite(t)
	missing, empty := filepath.Join(t.TempDir(), "kyes.db"), pgtest.URL(t)
	for _, args := range []string{"status", "list", "show x", "resume x", "reseal", "purge --older-than 1d --yes", "resolve x --happened --note n --yes"} {
		s.run(exitFault, append(strings.Fields(args), "--store", missing)...).says("kyes.db")
		s.with(envStore+"="+empty).run(exitFault, strings.Fields(args)...).says("no saferetry tables")
	}
	assert.NoFileExists(t, missing)
	require.NoError(t, os.WriteFile(missing, nil, 0o600))
	s.run(exitFault, "status", "--store", missing).says("not a saferetry store")
	s.with(envStore+"=").run(exitUsage, "status").says("--store")
}

func TestAPasswordIsRefusedInAFlagAndNeverPrinted(t *testing.T) {
	s := newSQLiteSite(t)
	host := must(url.Parse(pgtest.URL(t))).Host
	for _, form := range []string{
		"postgres://app:hunter2@%s/db", "PostgreSQL://app:hunter2/#?%%@%s/db", "postgres://%s/db?password=hunter2",
		"postgres://%s/db?sslmode=disable&sslpassword=hunter2", "postgres:/app:hunter2@%s", "mysql://app:hunter2@%s", "host=%s password=hunter2",
	} {
		where := fmt.Sprintf(form, host)
		assert.NotContains(t, s.run(exitUsage, "status", "--store", where).all(), "hunter2", form)
		assert.NotContains(t, s.run(exitUsage, "status", where).all(), "hunter2", form)
	}
	for _, slip := range []string{"/db&password=hunter2", "/db&sslmode=disable&Password=hunter2", "/db;password=hunter2", "/db?user=app?password%3Dhunter2"} {
		where := "postgres://" + host + slip
		assert.NotContains(t, s.with(envStore+"="+where).run(exitUsage, "status").says("put ? before").all(), "hunter2", slip)
		assert.NotContains(t, s.run(exitUsage, "status", "--store", where).all(), "hunter2", slip)
	}
	refused := s.with(envStore+"=postgres://app:hunter2@"+host+"/db").run(exitFault, "status").says("; " + host).all()
	assert.NotRegexp(t, `hunter2|\\[nt]|\n.`, refused, "each try is named, on one line")
	assert.NotContains(t, s.with(envStore+"=postgres://app:hunter2@"+host+"x/db").run(exitUsage, "status").all(), "hunter2")
	assert.NotContains(t, s.run(exitUsage, "status", "--secret=hunter2").all(), "hunter2")
	assert.False(t, mayHoldPassword("postgres://app@"+host+"/db?sslmode=disable"))
	assert.False(t, mayHoldPassword("postgres://"+host+"/db?user=app@server"))
}
