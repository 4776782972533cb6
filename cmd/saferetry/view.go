package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// operationView is one operation, as both people and scripts see it.
type operationView struct {
	summaryView
	Reason      keystore.Reason `json:"reason,omitempty"`
	Revision    string          `json:"revision,omitempty"`
	Account     string          `json:"account,omitempty"`
	RetiredKeys []string        `json:"retired_keys,omitempty"`
	Attempts    *int            `json:"attempts,omitempty"`
	Request     *requestView    `json:"request,omitempty"`
	Response    *responseView   `json:"response,omitempty"`
	Timeline    []entryView     `json:"timeline,omitempty"`
	Next        []step          `json:"next,omitempty"`
}

type requestView struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	*content
}

type responseView struct {
	Status    int    `json:"status"`
	Code      string `json:"code,omitempty"`
	TraceID   string `json:"trace_id,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	*content
}

// content is shown only on request.
type content struct {
	Header http.Header `json:"header,omitempty"`
	Text   string      `json:"body,omitempty"`
	Binary []byte      `json:"body_base64,omitempty"` // in place of a body that is not UTF-8
}

type entryView struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt,omitempty"`
	Status  int       `json:"status,omitempty"`
	Error   string    `json:"error,omitempty"`
	Verdict string    `json:"verdict,omitempty"`
	By      string    `json:"by,omitempty"`
	Note    string    `json:"note,omitempty"`
}

func viewOfRecord(r *keystore.Record, bodies bool) operationView {
	contentOf := func(h http.Header, body []byte) *content {
		if !bodies {
			return nil
		} else if utf8.Valid(body) {
			return &content{Header: h, Text: string(body)}
		}
		return &content{Header: h, Binary: body}
	}
	v := operationView{
		summaryView: viewOfSummary(r.Summary()), Reason: r.Reason, Revision: revision(r),
		Account: r.Account, RetiredKeys: r.RetiredKeys, Attempts: &r.Attempts,
	}
	if q := r.Request; q.URL != "" {
		if path, _, hasQuery := strings.Cut(q.URL, "?"); hasQuery && !bodies {
			q.URL = path + "?..."
		}
		v.Request = &requestView{q.Method, q.URL, contentOf(q.Header, q.Body)}
	}
	if a := r.Response; a != nil {
		v.Response = &responseView{Status: a.StatusCode, Truncated: a.Truncated, content: contentOf(a.Header, a.Body)}
		if a.StatusCode/100 != 2 {
			problem := provider.ParseProblem(a.Body)
			v.Response.Code, v.Response.TraceID = fmt.Sprintf("%.100s", problem.Code), fmt.Sprintf("%.100s", problem.TraceID)
		}
	}
	for _, e := range r.History {
		v.Timeline = append(v.Timeline, entryView{e.At.UTC(), e.Attempt, e.Status, e.Error, e.Verdict, e.By, e.Note})
	}
	return v
}

// meanings answers "did it happen?" for each state.
var meanings = map[keystore.State]string{
	keystore.Prepared:  "it has NOT happened YET, and will be sent",
	keystore.Pending:   "it MAY have happened, and can be resent safely until its key expires",
	keystore.Succeeded: "it HAPPENED",
	keystore.Failed:    "it did NOT happen",
	keystore.Unknown:   "it MAY have happened, and a person must find out",
}

func (v *operationView) print(p *printer, now time.Time) {
	p.line("%s: %s", v.ID, meanings[v.State])
	p.line("")
	p.table(v.facts(now))
	if len(v.Timeline) > 0 {
		p.line("")
		p.line("Timeline")
		p.table(v.timeline())
	}
	if v.Request != nil {
		v.Request.print(p, "Request", v.State.Settled())
	}
	if v.Response != nil {
		v.Response.print(p, "Answer", v.Purged)
	}
	if len(v.Next) > 0 {
		p.line("")
		p.line("Next")
	}
	for _, s := range v.Next {
		if p.paragraph("  - ", s.Text); s.Command != "" {
			p.line("      %s", s.Command)
		}
	}
}

func (v *operationView) facts(now time.Time) (rows [][]string) {
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{"  " + name, value})
		}
	}
	add("State", joinSet(", ", string(v.State), string(v.Reason), map[bool]string{true: "purged"}[v.Purged]))
	add("Provider", v.Provider)
	add("Account", v.Account)
	if v.Request != nil {
		add("Request", v.Request.Method+" "+v.Request.URL)
	}
	add("Key", v.Key)
	add("Earlier keys", strings.Join(v.RetiredKeys, " "))
	add("Created", dated(v.Created, now))
	add("Updated", dated(v.Updated, now))
	if !v.State.Settled() && !v.KeyExpires.IsZero() {
		add("Key expires", dated(v.KeyExpires, now))
	}
	if !v.Due.IsZero() {
		add("Recovery due", dated(v.Due, now))
	}
	if a := v.Response; a != nil && v.Reason != keystore.Resolved {
		add("Last answer", joinSet(" ", statusText(a.Status), a.Code))
		add("Trace ID", a.TraceID)
	}
	add("Revision", v.Revision)
	return rows
}

func (v *operationView) timeline() (rows [][]string) {
	last := 0
	for _, e := range v.Timeline {
		at := "  " + stamp(e.At)
		if e.Attempt == 0 {
			rows = append(rows, []string{at, "resolved", e.Verdict, joinSet(": ", e.By, e.Note)})
			continue
		}
		if e.Attempt > last+1 {
			rows = append(rows, []string{"  ...", "", "", fmt.Sprintf("%d attempts are no longer kept", e.Attempt-last-1)})
		}
		last = max(last, e.Attempt)
		what := cmp.Or(joinSet(": ", statusText(e.Status), e.Error), "still running, or its sender died")
		rows = append(rows, []string{at, fmt.Sprint("attempt ", e.Attempt), cmp.Or(e.Verdict, "no result"), what})
	}
	return rows
}

// print indents a body's lines behind a bar, so that none can pass for ours.
func (c *content) print(p *printer, title string, erased bool) {
	if c == nil {
		return
	}
	p.line("")
	p.line("%s", title)
	for _, name := range slices.Sorted(maps.Keys(c.Header)) {
		p.line("  %s: %s", name, strings.Join(c.Header[name], ", "))
	}
	body := c.Text + string(c.Binary)
	for line := range strings.Lines(body) {
		p.line("  | %s", strings.TrimSuffix(line, "\n"))
	}
	if body == "" && erased {
		p.line("  (the body is no longer kept)")
	}
}

func statusText(status int) string {
	if status == 0 {
		return ""
	}
	return joinSet(" ", fmt.Sprint(status), http.StatusText(status))
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
