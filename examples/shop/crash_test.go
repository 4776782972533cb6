package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/saferetry/saferetry/internal/pgtest"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	crashOrders = 1000
	crashKills  = 20
)

// fate is what the test does to an order, and so how the order must end.
type fate struct {
	name    string
	status  string // empty: there must be no row
	effects int
}

var (
	plainPayment = fate{"payment", paid, 1}
	plainBooking = fate{"booking", booked, 1}
	fatalPayment = fate{"payment that kills its shop", paid, 1}
	lostBooking  = fate{"booking left to the reconciler", booked, 1}
	declined     = fate{"declined", failed, 0}
	rolledBack   = fate{"rolled back", "", 0}
	crashAfter   = fate{"Vellus crash after paying", unknown, 1}
	crashBefore  = fate{"Vellus crash before paying", unknown, 0}
)

func isBooking(n int) bool { return n%5 == 4 }

func fateOf(n int) fate {
	switch {
	case n%(crashOrders/crashKills) == 25:
		return fatalPayment
	case n%100 == 31:
		return crashAfter
	case n%100 == 81:
		return crashBefore
	case n%100 == 44:
		return lostBooking
	case n%13 == 7:
		return rolledBack
	case n%17 == 3:
		return declined
	case isBooking(n):
		return plainBooking
	}
	return plainPayment
}

func fateOfRequest(r sandbox.Request) fate {
	n, _ := strconv.Atoi(strings.TrimPrefix(r.Field("reference"), "order-")) // 0 for a read
	return fateOf(n)
}

// bodyOf gives order 0 a coupon, and the orders that must roll back the same one.
func bodyOf(n int) string {
	what, coupon := fmt.Sprintf(`"amount": %d`, 100+n), ""
	if isBooking(n) {
		what = fmt.Sprintf(`"startsAt": %q`, time.Date(2030, time.January, 1, n, 0, 0, 0, time.UTC).Format(time.RFC3339))
	}
	if n == 0 || fateOf(n) == rolledBack {
		coupon = "ONCE"
	}
	return fmt.Sprintf(`{"customer": "customer-%d", %s, "coupon": %q}`, n, what, coupon)
}

// keepHistory makes the database note every change of an order's status.
const keepHistory = `
	CREATE TABLE history (id text, was text, became text);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN INSERT INTO history VALUES (OLD.id, OLD.status, NEW.status); RETURN NEW; END $$;
	CREATE TRIGGER note AFTER UPDATE ON orders FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION note()`

func TestThreeShopsThroughCrashes(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a thousand orders through a real PostgreSQL")
	}
	cluster := pgtest.Private(t)
	vellus, pegaVez := sandbox.NewVellus(), sandbox.NewPegaVez()
	t.Cleanup(vellus.Close)
	t.Cleanup(pegaVez.Close)
	vellusURL, err := vellus.Listen(0)
	require.NoError(t, err)
	pegaVezURL, err := pegaVez.Listen(0)
	require.NoError(t, err)
	shops := startFleet(t, cluster, vellusURL, pegaVezURL)
	db := pgtest.Pool(t, cluster.URL)
	_, err = db.Exec(t.Context(), keepHistory)
	require.NoError(t, err)

	faults := map[fate]sandbox.Fault{
		crashAfter:  sandbox.CrashAfter(),
		crashBefore: sandbox.CrashBefore(),
		// Pega Vez's own crash gives this answer too, but only after two minutes.
		lostBooking: sandbox.GatewayAfter(http.StatusConflict, nil, `{"code": "idempotency_unknown_result"}`),
		fatalPayment: sandbox.OnCommit(func(e sandbox.Effect) {
			sender, _ := strconv.Atoi(e.Credential)
			shops.replace(sender)
		}),
	}
	for seed, fake := range []*sandbox.Provider{vellus, pegaVez} {
		fake.Inject(func(r sandbox.Request) sandbox.Fault { return faults[fateOfRequest(r)] })
		fake.DeclineIf(func(r sandbox.Request) bool { return fateOfRequest(r) == declined })
		fake.Chaos(uint64(seed), 0.1)
	}

	start := time.Now()
	deadline := start.Add(4 * time.Minute) // only a failing run comes near it
	var leftOpen atomic.Int32
	buy := func(n, shop int) {
		want := fateOf(n)
		switch code, status := shops.buy(shop, strconv.Itoa(n), bodyOf(n), deadline); {
		case want == rolledBack:
			assert.Equal(t, http.StatusConflict, code, "order %d", n)
		case status == pending || (status == unknown && want == lostBooking):
			leftOpen.Add(1)
		default:
			assert.Equal(t, want.status, status, "the answer to order %d, a %s", n, want.name)
		}
	}
	buy(0, 0)
	var customers errgroup.Group
	var outage sync.WaitGroup
	customers.SetLimit(24)
	for n := 1; n < crashOrders; n++ {
		if n == crashOrders/2 {
			outage.Go(shops.crashDatabase)
		}
		customers.Go(func() error { buy(n, n); return nil })
		if n%11 == 0 { // a double click, which reaches another shop
			customers.Go(func() error { buy(n, n+1); return nil })
		}
	}
	require.NoError(t, customers.Wait())
	outage.Wait()
	taken := time.Since(start)

	db.Reset() // its connections were to the server that crashed
	for time.Now().Before(deadline) && count(t, db, "orders WHERE status = 'pending'")+count(t, db, "saferetry_operations WHERE due IS NOT NULL") > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	vellus.Wait()
	pegaVez.Wait()
	t.Logf("%d orders taken in %.1f s and settled in %.1f s, through %d SIGKILLs and a database crash; %d answers left the outcome to Recover",
		crashOrders, taken.Seconds(), time.Since(start).Seconds(), shops.kills.Load(), leftOpen.Load())
	assert.EqualValues(t, crashKills, shops.kills.Load())
	assert.Positive(t, leftOpen.Load(), "Recover had no work")
	audit(t, db, vellus, pegaVez)
}

func count(t *testing.T, db *pgxpool.Pool, from string) (n int) {
	require.NoError(t, db.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// audit holds the shop's own table against the providers' ledgers.
func audit(t *testing.T, db *pgxpool.Pool, fakes ...*sandbox.Provider) {
	keys := map[string][]string{} // of each operation's effects
	var requests, faulty, effects, duplicates int
	for _, fake := range fakes {
		for _, e := range fake.Ledger() {
			id := e.Field("reference")
			duplicates += min(len(keys[id]), 1)
			keys[id] = append(keys[id], e.Key)
			effects++
		}
		for _, r := range fake.Requests() {
			assert.NotEqual(t, rolledBack, fateOfRequest(r), "%s was sent", r.Field("reference"))
			if requests++; r.Fault.String() != sandbox.Pass().String() {
				faulty++
			}
		}
	}

	rows, err := db.Query(t.Context(), "SELECT id, status, operation_key FROM orders")
	require.NoError(t, err)
	var row order
	orders := map[string]order{}
	_, err = pgx.ForEachRow(rows, []any{&row.ID, &row.Status, &row.Key}, func() error { orders[row.ID] = row; return nil })
	require.NoError(t, err)

	ended := map[string]int{}
	for n := range crashOrders {
		want, o, used := fateOf(n), orders[strconv.Itoa(n)], keys["order-"+strconv.Itoa(n)]
		ended[o.Status]++
		assert.Equal(t, want.status, o.Status, "order %d, a %s", n, want.name)
		if assert.Len(t, used, want.effects, "the effects of order %d, a %s", n, want.name) && want.effects == 1 {
			assert.Equal(t, used[0], o.Key, "the key on order %d", n)
		}
	}
	assert.Equal(t, len(orders), count(t, db, "saferetry_operations"), "one operation for each committed order")
	assert.Equal(t, len(orders), count(t, db, "history WHERE was = 'pending'"), "each order left pending once")
	assert.Zero(t, count(t, db, "history WHERE was NOT IN ('pending', 'unknown')"), "orders that left an outcome")

	t.Logf("orders: %d paid, %d booked, %d failed, %d unknown, %d pending, %d rolled back",
		ended[paid], ended[booked], ended[failed], ended[unknown], ended[pending], ended[""])
	t.Logf("providers: %d requests, %d of them with a fault; %d effects, %d duplicates", requests, faulty, effects, duplicates)
}
