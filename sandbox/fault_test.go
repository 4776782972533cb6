package sandbox_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/sandbox"
)

// Each fault must look the same to client and ledger however the provider is reached.
func TestFaultsOnEveryTransport(t *testing.T) {
	transports := map[string]func(*testing.T, client) client{
		"memory": func(_ *testing.T, c client) client { return c },
		"HTTP1": func(t *testing.T, c client) client {
			url, err := c.Listen(0)
			require.NoError(t, err)
			c.url, c.transport = url, &http.Transport{}
			return c
		},
		"HTTP2 under a prefix": func(t *testing.T, c client) client {
			server := httptest.NewUnstartedServer(http.StripPrefix("/base", c.Provider))
			server.EnableHTTP2 = true
			server.StartTLS()
			t.Cleanup(server.Close)
			c.url, c.transport = server.URL+"/base", server.Client().Transport
			return c
		},
	}
	cases := []struct {
		fault           sandbox.Fault
		status, effects int
		broken          bool
	}{
		{sandbox.Pass(), 201, 1, false},
		{sandbox.RefuseDial(), 0, 0, true},
		{sandbox.ResetBefore(), 0, 0, true},
		{sandbox.ResetAfter(), 0, 1, true},
		{sandbox.CutBody(), 201, 1, true},
		{sandbox.Unavailable(), 503, 0, false},
		{sandbox.BadGateway(), 502, 0, false},
		{sandbox.GatewayAfter(401, nil, ""), 401, 1, false},
		{sandbox.Slow(time.Millisecond), 201, 1, false},
		{sandbox.Late(time.Millisecond), 0, 1, true},
		{sandbox.Late(time.Millisecond).With(sandbox.Unavailable()), 503, 1, false},
		{sandbox.CrashAfter().With(sandbox.ResetAfter()), 0, 1, true},
	}
	for name, connect := range transports {
		for _, tc := range cases {
			t.Run(name+"/"+tc.fault.String(), func(t *testing.T) {
				c := connect(t, newClient(t, sandbox.NewXfin()))
				c.Script(tc.fault)
				got := c.post(payouts, order, key)
				assert.Equal(t, tc.status, got.status)
				assert.Equal(t, tc.broken, got.err != nil, got.err)
				c.Wait()
				c.wantEffects(tc.effects)
				assert.Equal(t, tc.status, c.Requests()[0].Status)
				assert.Equal(t, tc.effects == 1, c.Requests()[0].ProviderStatus != 0)

				c.post(payouts, order, key).is(201 - tc.effects)
				c.wantEffects(1)
			})
		}
		t.Run(name+"/Close ends a stall", func(t *testing.T) {
			c := connect(t, newClient(t, sandbox.NewXfin()))
			committed := make(chan struct{})
			c.Script(sandbox.StallBody().With(sandbox.OnCommit(func(sandbox.Effect) { close(committed) })))
			go func() { <-committed; c.Close() }()
			assert.Error(t, c.post(payouts, order, key).err)
			assert.Error(t, c.post(payouts, order, otherKey).err)
			c.wantEffects(1)
		})
	}
}

func TestFaults(t *testing.T) {
	run := func(name string, test func(*testing.T, client)) { bubble(t, name, sandbox.NewXfin, test) }

	run("stalls last until the client gives up", func(t *testing.T, c client) {
		c.Script(sandbox.StallBefore(), sandbox.StallAfter(), sandbox.StallBody())
		var got result
		for _, effects := range []int{0, 1, 1} {
			start := time.Now()
			got = c.post(payouts, order, key)
			require.ErrorIs(t, got.err, context.DeadlineExceeded)
			assert.Equal(t, time.Hour, time.Since(start))
			c.wantEffects(effects)
		}
		whole := c.post(payouts, order, key).is(200).body
		assert.Equal(t, whole[:len(whole)/2], got.body)
	})

	run("a late request arrives after a later one", func(t *testing.T, c client) {
		start := time.Now()
		c.Script(sandbox.Late(time.Minute).With(sandbox.StallBefore()), sandbox.Decline())
		require.ErrorIs(t, c.within(time.Second).post(payouts, order, key).err, context.DeadlineExceeded)
		c.post(payouts, order, key).is(422)
		c.wantEffects(0)
		c.Wait()
		assert.Equal(t, time.Minute, c.Ledger()[0].Time.Sub(start))
	})

	run("Close discards delayed work at once", func(t *testing.T, c client) {
		c.leaveRunning(time.Hour, payouts)
		c.Script(sandbox.Late(time.Hour))
		require.ErrorIs(t, c.post(payouts, order, otherKey).err, syscall.ECONNRESET)
		start := time.Now()
		c.Close()
		assert.Zero(t, time.Since(start))
		time.Sleep(2 * time.Hour)
		c.wantEffects(0)
		_, err := c.Listen(0)
		assert.ErrorContains(t, err, "closed")
	})

	run("gateway headers", func(t *testing.T, c client) {
		c.Script(sandbox.RateLimit(1500*time.Millisecond), sandbox.BadGateway(),
			sandbox.Gateway(302, http.Header{"location": {"/login"}}, ""))
		assert.Equal(t, "2", c.post(payouts, order).is(429).header.Get("Retry-After"))
		assert.Contains(t, c.post(payouts, order).is(502).header.Get("Content-Type"), "text/html")
		assert.Equal(t, "/login", c.post(payouts, order).is(302).header.Get("Location"))
	})

	run("OnCommit runs between effect and answer, and not on a replay", func(t *testing.T, c client) {
		ctx, kill := context.WithCancel(t.Context())
		defer kill()
		var seen []sandbox.Effect
		fault := sandbox.OnCommit(func(e sandbox.Effect) {
			c.wantEffects(1)
			seen = append(seen, e)
			kill()
		})
		c.Script(fault, fault)
		require.ErrorIs(t, c.send(ctx, http.MethodPost, payouts, order, key).err, context.Canceled)
		c.post(payouts, order, key).is(200)
		assert.Equal(t, c.Ledger(), seen)
	})

	run("only a refused dial has GetConn without GotConn", func(t *testing.T, c client) {
		var events []string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GetConn: func(string) { events = append(events, "get") },
			GotConn: func(info httptrace.GotConnInfo) { events = append(events, info.Conn.RemoteAddr().Network()) },
		})
		c.Script(sandbox.RefuseDial(), sandbox.ResetBefore())
		require.ErrorIs(t, c.send(ctx, http.MethodPost, payouts, order).err, syscall.ECONNREFUSED)
		require.ErrorIs(t, c.send(ctx, http.MethodPost, payouts, order).err, syscall.ECONNRESET)
		assert.Equal(t, []string{"get", "get", "tcp"}, events)
	})
}

func TestChoosingFaults(t *testing.T) {
	bubble(t, "script, then hook, then chaos", sandbox.NewVellus, func(_ *testing.T, c client) {
		c.Script(sandbox.Pass())
		c.ScriptReads(sandbox.RateLimit(0))
		c.Chaos(1, 1, sandbox.BadGateway())
		c.Inject(func(r sandbox.Request) sandbox.Fault {
			if r.Field("order") == "42" {
				return sandbox.Unavailable()
			}
			return sandbox.Pass()
		})
		c.get(payment + "/transactions").is(429)
		c.get(payment + "/transactions").is(200)
		c.post(payment, order, key).is(201)
		c.post(payment, order, key).is(503)
		c.post(payment, changed, otherKey).is(502)
	})

	bubble(t, "a rule declines on every run", sandbox.NewPegaVez, func(_ *testing.T, c client) {
		c.DeclineIf(func(r sandbox.Request) bool { return r.Field("order") == "42" })
		c.Script(sandbox.Late(time.Minute))
		c.post(appointments, order, key)
		c.post(appointments, order, key).isProblem(409, "slot_taken")
		c.Wait()
		c.wantEffects(0)
		c.post(appointments, changed, key).is(201)
	})
}

func TestChaosIsSeededAndOvercomeByRepeating(t *testing.T) {
	history := func(seed uint64) (faults []string) {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, sandbox.NewVellus()).within(time.Second)
			c.Chaos(seed, 0.5)
			for i := range 100 {
				for got := (result{}); got.err != nil || got.status != 201; time.Sleep(time.Second) {
					got = c.post(payment, order, fmt.Sprintf("order-%03d", i))
				}
			}
			c.Wait()
			c.wantEffects(100)
			for _, r := range c.Requests() {
				faults = append(faults, r.Fault.String())
			}
		})
		return faults
	}
	first := history(1)
	assert.Equal(t, first, history(1))
	assert.NotEqual(t, first, history(2))
	assert.Contains(t, first, "pass")
	assert.Contains(t, first, "reset after")
}
