package sandbox_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/saferetry/saferetry/sandbox"
)

func TestVellus(t *testing.T) {
	const marker = "Idempotent-Replayed"
	run := func(name string, test func(*testing.T, client)) { bubble(t, name, sandbox.NewVellus, test) }

	for _, route := range []struct {
		method, path string
		kind         sandbox.Kind
		status       int
	}{
		{http.MethodPost, payment, sandbox.KindPayment, 201},
		{http.MethodPut, payment + "/reverse", sandbox.KindReversal, 200},
		{http.MethodPost, payment + "/recharge", sandbox.KindRecharge, 201},
		{http.MethodPost, payment + "/recharge/r%2F1/cancel", sandbox.KindRechargeCancel, 200},
	} {
		run(string(route.kind)+" needs a key, replays, and refuses reuse", func(t *testing.T, c client) {
			send := func(body string, keys ...string) result {
				return c.send(t.Context(), route.method, route.path, body, keys...)
			}
			send(order).isProblem(400, "IDEMPOTENCY_KEY_REQUIRED")
			first := send(order, key).is(route.status)
			send(order, key).replays(first, marker)
			send(changed, key).isProblem(422, "IDEMPOTENCY_KEY_REUSED")

			assert.Equal(t, "42", first.field("order"))
			assert.Equal(t, []sandbox.Effect{{
				Time: time.Now(), Kind: route.kind, Method: route.method, Path: route.path,
				Key: key, Credential: "token", ResourceID: first.field("id"), Body: []byte(order),
			}}, c.Ledger())
		})
	}

	run("key format", func(_ *testing.T, c client) {
		for _, bad := range []string{"", "seven77", strings.Repeat("k", 129), "order/0042", "order 0042", "pedido-nº1"} {
			c.post(payment, order, bad).isProblem(400, "IDEMPOTENCY_KEY_INVALID_FORMAT")
		}
		c.post(payment, order, key, key).isProblem(400, "IDEMPOTENCY_KEY_INVALID_FORMAT")
		c.wantEffects(0)
		c.post(payment, order, "aZ09_:-x").is(201)
		c.post(payment, order, strings.Repeat("k", 128)).is(201)
		c.wantEffects(2)
	})

	run("in progress", func(t *testing.T, c client) {
		c.leaveRunning(time.Hour, payment)
		time.Sleep(30 * time.Minute)
		busy := c.post(payment, order, key).isProblem(409, "IDEMPOTENCY_OPERATION_IN_PROGRESS")
		assert.Equal(t, "1", busy.header.Get("Retry-After"))
		c.post(payment, changed, key).isProblem(422, "IDEMPOTENCY_KEY_REUSED")
		c.wantEffects(0)
		c.Wait()
		assert.Equal(t, "true", c.post(payment, order, key).is(201).header.Get(marker))
		c.wantEffects(1)
	})

	for effects, crash := range []sandbox.Fault{sandbox.CrashBefore(), sandbox.CrashAfter()} {
		run(crash.String()+" stores a 500", func(_ *testing.T, c client) {
			c.Script(crash)
			first := c.post(payment, order, key).is(500)
			time.Sleep(time.Hour)
			c.post(payment, order, key).replays(first, marker)
			c.wantEffects(effects)
		})
	}

	run("rejections are stored", func(_ *testing.T, c client) {
		c.Script(sandbox.Decline())
		declined := c.post(payment, order, key).isProblem(402, "PAYMENT_DECLINED")
		c.post(payment, order, key).replays(declined, marker)
		invalid := c.post(payment, `{"amount":0}`, otherKey).is(400)
		c.post(payment, `{"amount":0}`, otherKey).replays(invalid, marker)
		c.wantEffects(0)
	})

	run("a key spans tokens and routes, for 24 hours", func(_ *testing.T, c client) {
		first := c.post(payment, order, key)
		time.Sleep(24*time.Hour - 1)
		c.as("rotated").post(payment, order, key).replays(first, marker)
		c.post(payment+"/recharge", order, key).isProblem(422, "IDEMPOTENCY_KEY_REUSED")
		time.Sleep(time.Nanosecond)
		c.post(payment, order, key).is(201)
		c.wantEffects(2)
	})

	run("transactions are listed without a key", func(t *testing.T, c client) {
		assert.Equal(t, "[]", c.get(payment+"/transactions").is(200).body)
		a := c.post(payment, order, key).field("id")
		b := c.post(payment+"/recharge/r%2F1/cancel", "", otherKey)
		assert.Equal(t, "r/1", b.field("rechargeId"))
		assert.Equal(t, []string{a, b.field("id")}, c.get(payment+"/transactions").ids())
		assert.Equal(t, []string{a}, c.get(payment+"/transactions?order=42").ids())
	})
}
