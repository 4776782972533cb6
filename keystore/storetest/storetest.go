// Package storetest checks that a store keeps the promises of [keystore.Store]
// and, if it is one, of [keystore.Catalog].
package storetest

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

// Harness is one empty store, made for one test.
type Harness struct {
	// Open returns a handle on the store. It is called twice, and the handles should
	// share only what two processes would.
	Open func() keystore.Store

	// Reserve, if not nil, is called once for each ID before it is first saved. A
	// store that keeps records on the rows of its own table creates the row here.
	Reserve func(id string)
}

// Run runs the conformance suite. It calls empty once for each of its tests.
func Run(t *testing.T, empty func(t *testing.T) Harness) {
	t.Helper()
	isCatalog := false
	run := func(name string, test func(*suite)) {
		t.Run(name, func(t *testing.T) {
			h := empty(t)
			s := &suite{T: t, reserve: h.Reserve, a: h.Open(), b: h.Open()}
			s.catalog, isCatalog = s.b.(keystore.Catalog)
			test(s)
		})
	}
	run("Absent", absent)
	run("RoundTrip", roundTrip)
	run("LargeBodies", largeBodies)
	run("Versions", versions)
	run("Aliasing", aliasing)
	run("OddIDs", oddIDs)
	run("Cancelled", cancelled)
	run("InsertRace", insertRace)
	run("UpdateRace", updateRace)
	if isCatalog {
		run("Page", page)
		run("Due", due)
		run("Count", count)
		run("Delete", deletion)
		run("Purge", purge)
	}
}

// suite is one test's view of the store: two handles.
type suite struct {
	*testing.T
	reserve func(id string)
	a, b    keystore.Store
	catalog keystore.Catalog // b, if it is one
}

// fresh returns a record for an ID that the test has not used yet.
func (s *suite) fresh(id string) keystore.Record {
	if s.reserve != nil {
		s.reserve(id)
	}
	return Sample(id)
}

// handle alternates between the two.
func (s *suite) handle(i int) keystore.Store { return [...]keystore.Store{s.a, s.b}[i%2] }

func (s *suite) save(r keystore.Record) {
	s.Helper()
	require.NoError(s, s.a.Save(s.Context(), r), "save %q", r.ID)
}

// holds checks that both handles load exactly want.
func (s *suite) holds(want keystore.Record) {
	s.Helper()
	for i := range 2 {
		got, err := s.handle(i).Load(s.Context(), want.ID)
		require.NoError(s, err, "load %q", want.ID)
		require.Equal(s, want, got)
	}
}

// at returns a time that is n seconds into the samples' day, in whole microseconds.
func at(n int) time.Time { return time.Date(2026, 3, 1, 0, 0, n, 123456000, time.UTC) }

// Sample returns version 1 of a pending record with every field but Purged set,
// to values that a careless store would change. The same ID gives the same record.
func Sample(id string) keystore.Record {
	const raw = "\xff\xfe\x00\r\n'\"\\ \u2028"
	return keystore.Record{
		ID: id, Key: "0b8f6f0e-52f1-4f5c-9d3e-7a1c2b4d6e8f", State: keystore.Pending, Version: 1,
		Reason: keystore.CannotTell, Provider: "vellus", BaseURL: "https://api.example.test/v1", Account: "São Paulo" + raw, Owner: "owner",
		Request: keystore.Request{
			Method: http.MethodPost, URL: "https://api.example.test/v1/payments?q=%ff&b=" + raw,
			Header: http.Header{"Content-Type": {"application/json"}, "lower-case": {"b", "", raw}},
			Body:   []byte(`{"z": 1.10,  "card":"4111111111111111", "z":"\u0000<"}` + raw),
		},
		Response: &keystore.Response{
			StatusCode: http.StatusBadGateway, Header: http.Header{"Location": {"/payments/1"}, "X-Raw": {raw}},
			Body: []byte("<html>" + raw), Truncated: true,
		},
		Attempts: 3,
		History: []keystore.Entry{
			{At: at(11), Attempt: 1, Status: http.StatusBadGateway, Error: "cut" + raw, Verdict: "unclear", By: "operator", Note: "checked" + raw},
			{At: at(12).Add(789), Attempt: 2},
		},
		Created: at(0), Updated: at(1), FirstSent: at(2), KeyExpires: at(3), SendBy: at(4),
		NotBefore: at(5), LeaseUntil: at(6), UnclearAt: at(7), Due: at(8),
		Fingerprint: [32]byte{0: 1, 31: 0xff}, ScopeHash: [32]byte{0: 2, 31: 0xfe},
		RetiredKeys: []string{"retired-1", "retired-2"}, KeyAdopted: true,
		Recovery: keystore.Recovery{Anonymous: true, Watched: true, Owed: true, Reconcile: true, Pauses: 4, HeldUntil: at(9)},
	}
}
