package sandbox_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/saferetry/saferetry/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryProvider(t *testing.T) {
	for path, create := range map[string]func() *sandbox.Provider{
		payment: sandbox.NewVellus, payouts: sandbox.NewXfin, customers: sandbox.NewPegaVez,
	} {
		bubble(t, path+" checks the credential before the key", create, func(t *testing.T, c client) {
			c.as("").post(path, order, key).is(401)
			first := c.post(path, order, key).is(201)
			c.Revoke("token")
			c.post(path, order, key).is(401)
			c.Restore("token")
			assert.Equal(t, first.body, c.post(path, order, key).body)
			c.wantEffects(1)
		})

		bubble(t, path+" refuses bad requests", create, func(t *testing.T, c client) {
			c.post("/nowhere", order, key).is(404)
			c.send(t.Context(), http.MethodDelete, path, order, key).is(405)
			for i, body := range []string{"{", "null", "[]"} {
				c.post(path, body, key+strconv.Itoa(i)).is(400)
			}
			c.wantEffects(0)
		})

		bubble(t, path+" lets one racer through", create, func(_ *testing.T, c client) {
			var racers sync.WaitGroup
			for range 50 {
				racers.Go(func() { c.post(path, order, key) })
			}
			racers.Wait()
			c.wantEffects(1)
		})
	}
}

func TestRequestLog(t *testing.T) {
	c := newClient(t, sandbox.NewXfin())
	c.KeepRequests(2)
	for _, k := range []string{"a", "b", "c"} {
		c.post(payouts+"?source=test", order, k)
	}
	log := c.Requests()
	require.Len(t, log, 2)
	assert.Equal(t, []string{"b", "c"}, []string{log[0].Key, log[1].Key})
	assert.Equal(t, payouts, log[0].Path)
	assert.Equal(t, "test", log[0].Query.Get("source"))
	assert.Equal(t, "token", log[0].Header.Get("X-Api-Key"))
	assert.Equal(t, order, string(log[0].Body))

	c.KeepRequests(0)
	c.post(payouts, order, "a")
	assert.Empty(t, c.Requests())
	requests, effects := c.Counts()
	assert.Equal(t, []int{4, 3}, []int{requests, effects})
}

func TestTransportReadsHeadersAsAServerWould(t *testing.T) {
	p := sandbox.NewVellus()
	req, err := http.NewRequest(http.MethodPost, sandbox.URL+payment, nil)
	require.NoError(t, err)
	req.Header = http.Header{"authorization": {"bearer token"}, "idempotency-key": {" " + key}}
	resp, err := p.Transport().RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusCreated, resp.StatusCode)
	assert.Equal(t, key, p.Ledger()[0].Key)
}

func pay(b *testing.B, p *sandbox.Provider, n int) {
	req, _ := http.NewRequest(http.MethodPost, sandbox.URL+payment, strings.NewReader(`{"amount":1590,"order":"42"}`))
	req.Header = http.Header{"Authorization": {"Bearer token"}, "Idempotency-Key": {key + strconv.Itoa(n)}}
	resp, err := p.Transport().RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusCreated {
		b.Fatal(resp, err)
	}
	resp.Body.Close()
}

func BenchmarkNewProviderAndPayment(b *testing.B) {
	for b.Loop() {
		p := sandbox.NewVellus()
		pay(b, p, 0)
		p.Close()
	}
}

func BenchmarkPaymentOnGrowingLedger(b *testing.B) {
	p := sandbox.NewVellus()
	p.KeepRequests(0)
	for n := 0; b.Loop(); n++ {
		pay(b, p, n)
	}
}
