package sqltest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

var (
	benchBody      = make([]byte, 400)
	benchProviders = []string{"vellus", "xfin", "pegavez"}
)

const benchOwner = "0123456789abcdef"

// operate makes the two writes of an operation that succeeds at once.
func operate(b *testing.B, store Store, n int64) error {
	now := time.Now().Truncate(time.Microsecond)
	r := keystore.Record{
		ID: fmt.Sprintf("order-%d/charge", n), Key: uuid.NewString(), State: keystore.Pending, Version: 1,
		Provider: benchProviders[0], Owner: benchOwner, BaseURL: "https://api.example.test",
		Request: keystore.Request{Method: http.MethodPost, URL: "https://api.example.test/payments", Body: benchBody},
		Created: now, Updated: now, KeyExpires: now.Add(24 * time.Hour), Due: now.Add(time.Minute),
	}
	if err := store.Save(b.Context(), r); err != nil {
		return err
	}
	r.State, r.Version, r.Due, r.Request.Body = keystore.Succeeded, 2, time.Time{}, nil
	r.Response = &keystore.Response{StatusCode: http.StatusCreated, Body: benchBody[:150]}
	return store.Save(b.Context(), r)
}

// Operations measures whole operations, at several numbers of callers.
func Operations(b *testing.B, store Store) {
	var next atomic.Int64
	for _, callers := range []int{1, 16, 64, 256} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			b.ReportAllocs()
			last := next.Load() + int64(b.N)
			require.NoError(b, errors.Join(Together(callers, func(int) (err error) {
				for n := next.Add(1); n <= last && err == nil; n = next.Add(1) {
					err = operate(b, store, n)
				}
				return err
			})...))
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
		})
	}
}

// Million measures queries and new operations beside a million settled records.
// moment is the SQL for the time that is i seconds into 2026, and blob for 400 bytes.
func Million(b *testing.B, site Site, moment, blob string) {
	store, ctx := site.MustOpen(b, Secret), b.Context()
	site.Exec(b, `WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < 1000000)
		INSERT INTO saferetry_operations (id, key, state, version, provider, owner, created, updated, purged, sealed)
		SELECT 'order-' || i || '/old', '`+uuid.NewString()+`', CASE WHEN i % 50 = 0 THEN 'failed' ELSE 'succeeded' END, 2,
			CASE i % 3 WHEN 0 THEN 'vellus' WHEN 1 THEN 'xfin' ELSE 'pegavez' END, '`+benchOwner+`',
			`+moment+`, `+moment+`, i < 500000 AND i % 50 <> 0, `+blob+` FROM numbers`)
	someTime := func() time.Time { return time.Date(2026, 1, 1, 0, 0, rand.N(900000), 0, time.UTC) }
	measure := func(name string, query func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, query())
			}
		})
	}
	page := func(name string, filter func() keystore.Filter) {
		measure("Page/"+name, func() error { _, err := store.Page(ctx, filter(), keystore.Cursor{}, 256); return err })
	}
	page("all", func() keystore.Filter { return keystore.Filter{} })
	page("since", func() keystore.Filter { return keystore.Filter{Since: someTime()} })
	page("unknown", func() keystore.Filter { return keystore.Filter{States: []keystore.State{keystore.Unknown}} })
	page("provider", func() keystore.Filter { return keystore.Filter{Provider: benchProviders[1], Since: someTime()} })
	page("unpurged", func() keystore.Filter { return keystore.Filter{SkipPurged: true, Before: someTime()} })
	measure("Due", func() error { _, err := store.Due(ctx, benchOwner, time.Now(), keystore.Cursor{}, 256); return err })
	measure("CountOpen", func() error {
		_, err := store.Count(ctx, keystore.Prepared, keystore.Pending, keystore.Unknown)
		return err
	})
	Operations(b, store)
}
