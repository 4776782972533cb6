package sandbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/saferetry/saferetry/sandbox"
)

const (
	pegaVezMarker = "Idempotency-Replayed"

	atNine = `{"professionalId":"ana","startsAt":"2030-01-31T09:00:00-03:00"}`
	atTen  = `{"professionalId":"ana","startsAt":"2030-02-01T10:00:00-03:00"}`
)

func TestPegaVezKeys(t *testing.T) {
	run := func(name string, test func(*testing.T, client)) { bubble(t, name, sandbox.NewPegaVez, test) }

	for _, path := range []string{appointments, customers} {
		run("replay of "+path, func(t *testing.T, c client) {
			first := c.post(path, order, key).is(201)
			assert.Equal(t, path+"/"+first.field("id"), first.header.Get("Location"))
			assert.Equal(t, first.body, c.get(first.header.Get("Location")).is(200).body)
			c.post(path, order, key).replays(first, pegaVezMarker)
			c.wantEffects(1)
			c.post(path, order).is(201)
			c.post(path, order).is(201)
			c.wantEffects(3)
		})
	}

	run("key format", func(_ *testing.T, c client) {
		for _, bad := range [][]string{{""}, {"a b"}, {"é"}, {strings.Repeat("k", 256)}, {key, key}} {
			c.post(customers, order, bad...).isProblem(400, "idempotency_key_invalid")
		}
		c.wantEffects(0)
		c.post(customers, order, "!").is(201)
		c.post(customers, order, strings.Repeat("~", 255)).is(201)
	})

	run("other bytes or another endpoint", func(_ *testing.T, c client) {
		c.post(customers, order, key).is(201)
		c.post(customers, order+" ", key).isProblem(422, "idempotency_mismatch")
		c.post(appointments, order, key).isProblem(422, "idempotency_mismatch")
		c.post("/api/salons/s2/customers", order, key).isProblem(422, "idempotency_mismatch")
		c.wantEffects(1)
	})

	run("keys are per token", func(_ *testing.T, c client) {
		c.post(customers, order, key).is(201)
		c.as("rotated").post(customers, order, key).is(201)
		c.wantEffects(2)
	})

	run("a dropped connection loses nothing", func(t *testing.T, c client) {
		c.leaveRunning(time.Minute, customers)
		busy := c.post(customers, order, key).isProblem(409, "idempotency_in_progress")
		assert.NotEmpty(t, busy.field("traceId"))
		assert.Empty(t, busy.header.Get("Retry-After"))
		c.Wait()
		assert.Equal(t, "true", c.post(customers, order, key).is(201).header.Get(pegaVezMarker))
		c.wantEffects(1)
	})

	run("takeover after a crash that wrote nothing; 24 hours from the first request", func(_ *testing.T, c client) {
		c.Script(sandbox.CrashBefore())
		c.post(customers, order, key).is(500)
		time.Sleep(2*time.Minute - 1)
		c.post(customers, order, key).isProblem(409, "idempotency_in_progress")
		time.Sleep(time.Nanosecond)
		c.post(customers, changed, key).isProblem(422, "idempotency_mismatch")
		c.wantEffects(0)
		first := c.post(customers, order, key).is(201)

		time.Sleep(24*time.Hour - 2*time.Minute - 1)
		c.post(customers, order, key).replays(first, pegaVezMarker)
		time.Sleep(time.Nanosecond)
		c.post(customers, changed, key).is(201)
		c.wantEffects(2)
	})

	run("a run that was taken over writes nothing", func(_ *testing.T, c client) {
		c.leaveRunning(5*time.Minute, customers)
		time.Sleep(2 * time.Minute)
		c.leaveRunning(time.Minute, customers)
		c.post(customers, order, key).isProblem(409, "idempotency_in_progress")
		c.Wait()
		c.post(customers, order, key).is(201)
		c.wantEffects(1)
	})

	run("unknown result after a crash that wrote", func(t *testing.T, c client) {
		const maria = `{"name":"Maria Souza","phone":"+5511999998888"}`
		c.Script(sandbox.CrashAfter())
		c.post(customers, maria, key).is(500)
		time.Sleep(2*time.Minute - 1)
		c.post(customers, maria, key).isProblem(409, "idempotency_in_progress")
		time.Sleep(time.Nanosecond)
		c.post(customers, maria, key).isProblem(409, "idempotency_unknown_result")
		c.post(customers, maria, key).isProblem(409, "idempotency_unknown_result")
		c.wantEffects(1)
		assert.Equal(t, []string{c.Ledger()[0].ResourceID}, c.as("rotated").get(customers+"?phone=%2B5511999998888").ids())
		assert.Empty(t, c.get(customers+"?phone=1").ids())
		assert.Empty(t, c.get("/api/salons/s2/customers").ids())
	})

	run("a validation error is stored", func(_ *testing.T, c client) {
		first := c.post(customers, `{"name":""}`, key).is(400)
		c.post(customers, `{"name":""}`, key).replays(first, pegaVezMarker)
		c.post(customers, `{"name":"Maria"}`, key).isProblem(422, "idempotency_mismatch")
		c.post(customers, `{"name":"Maria"}`, otherKey).is(201)
		c.wantEffects(1)
	})

	run("409, 429 and 5xx are not stored", func(_ *testing.T, c client) {
		c.Script(sandbox.Decline(), sandbox.DeclineAs(429, "slow_down", "Slow down."), sandbox.DeclineAs(503, "down", "Down."))
		c.post(customers, order, key).isProblem(409, "plan_limit")
		c.post(customers, order, key).isProblem(429, "slow_down")
		c.post(customers, order, key).isProblem(503, "down")
		c.post(customers, changed, key).is(201)
		c.wantEffects(1)
	})
}

func TestPegaVezAppointments(t *testing.T) {
	run := func(name string, test func(*testing.T, client)) { bubble(t, name, sandbox.NewPegaVez, test) }

	run("a slot is taken until it is cancelled", func(t *testing.T, c client) {
		first := c.post(appointments, atNine, key).is(201).header.Get("Location")
		const sameInstant = `{"professionalId":"ana","startsAt":"2030-01-31T12:00:00Z"}`
		c.post(appointments, sameInstant, otherKey).isProblem(409, "slot_taken")
		c.post(appointments, strings.Replace(atNine, "ana", "bia", 1)).is(201)
		c.post(first+"/cancel", "").is(200)
		assert.Empty(t, c.post(appointments, sameInstant, otherKey).is(201).header.Get(pegaVezMarker))
		c.wantEffects(4)
	})

	run("rescheduling twice gives the same result", func(t *testing.T, c client) {
		created := c.post(appointments, atNine, key)
		path := created.header.Get("Location")
		moved := c.post(path+"/reschedule", atTen).is(200)
		assert.Equal(t, moved.body, c.post(path+"/reschedule", atTen).is(200).body)
		c.wantEffects(2)
		assert.Empty(t, c.get(appointments+"?date=2030-01-31").ids())
		assert.Equal(t, []string{created.field("id")}, c.get(appointments+"?date=2030-02-01").ids())
		c.post(appointments, atNine, key).replays(created, pegaVezMarker)

		c.post(appointments, atNine).is(201)
		c.post(path+"/reschedule", atNine).isProblem(409, "slot_taken")
		c.post(path+"/reschedule", `{"startsAt":"tomorrow"}`).is(400)
		assert.Len(t, c.get(appointments).ids(), 2)
	})

	run("a repeated transition is invalid, key or no key", func(t *testing.T, c client) {
		path := c.post(appointments, atNine).header.Get("Location")
		c.post(path+"/status", `{"status":"confirmed"}`, key).is(200)
		c.post(path+"/status", `{"status":"confirmed"}`, key).isProblem(409, "invalid_transition")
		c.post(path+"/status", `{"status":"lost"}`).is(400)
		c.post(path+"/cancel", "", "not a key").is(200)
		c.post(path+"/cancel", "").isProblem(409, "invalid_transition")
		c.post(path+"/reschedule", atTen).isProblem(409, "invalid_transition")
		c.post(appointments+"/none/cancel", "").is(404)

		assert.Equal(t, "cancelled", c.get(path).is(200).field("status"))
		c.wantEffects(3)
		assert.Equal(t, sandbox.KindStatusChange, c.Ledger()[1].Kind)
		assert.Empty(t, c.Ledger()[1].Key)
	})
}
