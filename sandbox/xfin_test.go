package sandbox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/saferetry/saferetry/sandbox"
)

func TestXfin(t *testing.T) {
	run := func(name string, test func(*testing.T, client)) { bubble(t, name, sandbox.NewXfin, test) }

	run("201, then the same payout with 200, whatever the body", func(t *testing.T, c client) {
		const body = `{"amount_brl":100.00,"pix_key_type":"EMAIL"}`
		first := c.post(payouts, body, "1").is(201)
		assert.Equal(t, "PENDING", first.field("status"))
		assert.Equal(t, "100.00", first.field("amount_brl"))
		assert.Equal(t, "18.37", first.field("min_amount_usdt"))
		assert.Equal(t, "EMAIL", first.field("pix_key_type"))
		assert.NotEmpty(t, first.field("pix_copy_paste"))
		for _, repeat := range []string{body, `{"amount_brl":5}`, "not JSON"} {
			assert.Equal(t, first.body, c.post(payouts, repeat, "1").is(200).body)
		}
		c.wantEffects(1)
	})

	run("in flight", func(t *testing.T, c client) {
		c.leaveRunning(time.Minute, payouts)
		busy := c.post(payouts, changed, key).is(409)
		assert.JSONEq(t, `{"error":"request with this idempotency key is already in flight"}`, busy.body)
		assert.Equal(t, "application/json", busy.header.Get("Content-Type"))
		assert.Empty(t, busy.header.Get("Retry-After"))
		c.Wait()
		c.post(payouts, order, key).is(200)
		c.wantEffects(1)
	})

	run("another key, another partner or no key pays again", func(_ *testing.T, c client) {
		c.post(payouts, order, key).is(201)
		c.post(payouts, order, otherKey).is(201)
		c.as("partner").post(payouts, order, key).is(201)
		c.post(payouts, order).is(201)
		c.post(payouts, order).is(201)
		c.wantEffects(5)
	})

	run("a key lasts 24 hours", func(_ *testing.T, c client) {
		c.post(payouts, order, key).is(201)
		time.Sleep(24*time.Hour - 1)
		c.post(payouts, order, key).is(200)
		time.Sleep(time.Nanosecond)
		c.post(payouts, order, key).is(201)
		c.wantEffects(2)
	})

	run("only a payout holds the key", func(t *testing.T, c client) {
		c.post(payouts, `{"amount_brl":"100"}`, key).is(400)
		c.Script(sandbox.Decline(), sandbox.CrashBefore(), sandbox.CrashAfter())
		assert.NotEmpty(t, c.post(payouts, order, key).is(422).field("error"))
		c.post(payouts, order, key).is(500)
		c.wantEffects(0)
		c.post(payouts, order, key).is(500)
		assert.Equal(t, c.Ledger()[0].ResourceID, c.post(payouts, order, key).is(200).field("id"))
		c.wantEffects(1)
	})
}
