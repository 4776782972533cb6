package saferetry_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

const typedAppointments = "/api/salons/" + typedSalon + "/appointments"

func typedFinds(res saferetry.Resolution) saferetry.Reconciler {
	return func(context.Context, keystore.Record) (saferetry.Resolution, error) { return res, nil }
}

func TestTypedPegaVezRoutes(t *testing.T) {
	for _, route := range []struct {
		path, body string
		kind       sandbox.Kind
		call       func(*typedRig) (*saferetry.Resource, error)
	}{
		{typedAppointments, `{"startsAt":"2030-01-31T10:00:00Z","professionalId":"ana"}`, sandbox.KindAppointment,
			func(r *typedRig) (*saferetry.Resource, error) { return r.book(typedID) }},
		{"/api/salons/" + typedSalon + "/customers", `{"name":"Maria Souza","phone":"+5511999998888"}`, sandbox.KindCustomer,
			func(r *typedRig) (*saferetry.Resource, error) {
				return r.appointments.CreateCustomer(r.t.Context(), typedID, saferetry.CustomerParams{SalonID: typedSalon, Name: "Maria Souza", Phone: "+5511999998888"})
			}},
	} {
		for name, fault := range map[string]sandbox.Fault{"seen": sandbox.Pass(), "lost": sandbox.ResetAfter()} {
			typedRun(t, string(route.kind)+" whose answer is "+name, sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
				r.Script(fault)
				res, err := route.call(r)
				require.NoError(t, err)
				effect := r.effects(route.kind)[0]
				assert.Equal(t, route.path, effect.Path)
				assert.JSONEq(t, route.body, string(effect.Body))
				assert.Equal(t, typedToken, effect.Credential)
				assert.Equal(t, name == "lost", res.Replayed)
				assert.Equal(t, http.StatusCreated, res.StatusCode)
				r.oneKey(res.Key)

				stored, err := route.call(r)
				require.NoError(t, err)
				for _, got := range []*saferetry.Resource{res, stored} {
					assert.Equal(t, effect.ResourceID, got.ID)
					assert.Equal(t, route.path+"/"+effect.ResourceID, got.Location)
					assert.Len(t, r.Requests(), got.Attempts)
				}
			})
		}
	}
	typedRun(t, "get", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		booked, err := r.book(typedID)
		require.NoError(t, err)
		r.ScriptReads(sandbox.ResetAfter(), sandbox.RateLimit(time.Second))
		got, err := r.appointments.Get(t.Context(), typedSalon, booked.ID)
		require.NoError(t, err)
		assert.Equal(t, booked.ID, got.ID)
		assert.Equal(t, saferetry.Info{Attempts: 3}, got.Info)
		assert.JSONEq(t, string(booked.Body), string(got.Body))

		_, err = r.appointments.Get(t.Context(), typedSalon, "missing")
		typedOutcome(t, err)
		assert.Equal(t, 404, typedAPIError(t, err).StatusCode)
		r.effects(sandbox.KindAppointment)
	})
}

func TestTypedPegaVezRetries(t *testing.T) {
	for name, c := range map[string]struct {
		fault    sandbox.Fault
		status   int
		takes    time.Duration
		replayed bool
	}{
		"in progress":                  {sandbox.Slow(40 * time.Second), 409, 40 * time.Second, true},
		"a crash before writing":       {sandbox.CrashBefore(), 409, 2 * time.Minute, false},
		"a 429 with Retry-After":       {sandbox.RateLimit(50 * time.Second), 429, 50 * time.Second, false},
		"a 503, which it never stores": {sandbox.DeclineAs(503, "busy", "Busy"), 503, 0, false},
	} {
		typedRun(t, name, sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			start := time.Now()
			r.Script(c.fault)
			res, err := r.book(typedID)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, time.Since(start), c.takes)
			assert.Contains(t, r.statuses(), c.status)
			assert.Equal(t, c.replayed, res.Replayed)
			assert.Equal(t, r.effects(sandbox.KindAppointment)[0].ResourceID, res.ID)
			r.oneKey(res.Key)
		})
	}
}

func TestTypedPegaVezUnknowns(t *testing.T) {
	typedRun(t, "an unknown result stops", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.CrashAfter())
		for range 2 {
			err := typedErr(r.book(typedID))
			e := typedOutcome(t, err, saferetry.ErrUnknown)
			assert.Equal(t, "idempotency_unknown_result", typedAPIError(t, err).Code)
			assert.Len(t, r.Requests(), e.Attempts)
			r.oneKey(e.Key)
		}
		r.effects(sandbox.KindAppointment)
	})
	typedRun(t, "an unknown result that is found is a success", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		r.config.Reconciler = typedFinds(saferetry.Resolution{Finding: saferetry.Happened, Resource: []byte(`{"id":"a1"}`)})
		r.restart()
		r.Script(sandbox.CrashAfter())
		res, err := r.book(typedID)
		require.NoError(t, err)
		assert.True(t, res.Resolved)
		assert.Equal(t, "a1", typedField(t, &res.Result, "id"))
		r.effects(sandbox.KindAppointment)
	})
	typedRun(t, "an unknown result that is absent is repeated with a new key", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		r.config.Reconciler = typedFinds(saferetry.Resolution{Finding: saferetry.DidNotHappen})
		r.restart()
		r.Script(sandbox.Gateway(409, nil, `{"status":409,"code":"idempotency_unknown_result"}`))
		e := typedOutcome(t, typedErr(r.book(typedID)), saferetry.ErrFailed)
		r.effects()
		require.NoError(t, typedErr(r.book(typedID)))
		assert.NotEqual(t, e.Key, r.effects(sandbox.KindAppointment)[0].Key)
	})
	for name, path := range map[string]string{"body": typedAppointments, "endpoint": "/api/salons/" + typedSalon + "/customers"} {
		typedRun(t, "a key used for another "+name+" is a mismatch", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			r.spendKey(r.appointments.Client, typedAppointment("2030-01-31T10:00:00Z"), path, `{"name":"other"}`)
			err := typedErr(r.book(typedID))
			typedOutcome(t, err, saferetry.ErrUnknown)
			assert.ErrorIs(t, err, saferetry.ErrMismatch)
			assert.Equal(t, "idempotency_mismatch", typedAPIError(t, err).Code)
			assert.Equal(t, []int{201, 422}, r.statuses())
			assert.Len(t, r.Ledger(), 1)
		})
	}
}

func TestTypedPegaVezFailures(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
	}{{409, "plan_limit"}, {409, ""}, {400, "idempotency_key_invalid"}, {403, "forbidden"}} {
		typedRun(t, http.StatusText(c.status)+" "+c.code+" is not retried", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			r.Script(sandbox.DeclineAs(c.status, c.code, "Não foi possível."))
			err := typedErr(r.book(typedID))
			typedOutcome(t, err, saferetry.ErrFailed)
			assert.Equal(t, "Não foi possível.", typedAPIError(t, err).Title)
			assert.Equal(t, []int{c.status}, r.statuses())
			r.effects()
		})
	}
	for name, fault := range map[string]sandbox.Fault{"seen": sandbox.Pass(), "lost": sandbox.ResetAfter()} {
		typedRun(t, "a taken slot whose answer is "+name+" fails, and another can be booked", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			require.NoError(t, typedErr(r.book("someone else")))
			r.Script(fault)
			err := typedErr(r.book(typedID))
			taken := typedOutcome(t, err, saferetry.ErrFailed)
			assert.Equal(t, "The time slot is taken.", typedAPIError(t, err).Title)
			r.effects(sandbox.KindAppointment)

			require.NoError(t, typedErr(r.appointments.Create(t.Context(), typedID, typedAppointment("2030-01-31T11:00:00Z"))))
			assert.NotEqual(t, taken.Key, r.effects(sandbox.KindAppointment, sandbox.KindAppointment)[1].Key)
		})
		typedRun(t, "a stored 400 whose answer is "+name+" fails, and the corrected body gets a new key", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			r.Script(fault)
			_, err := r.appointments.Create(t.Context(), typedID, typedAppointment("tomorrow"))
			bad := typedOutcome(t, err, saferetry.ErrFailed)
			assert.Equal(t, 400, typedAPIError(t, err).StatusCode)
			r.effects()

			require.NoError(t, typedErr(r.book(typedID)))
			assert.NotEqual(t, bad.Key, r.effects(sandbox.KindAppointment)[0].Key)
		})
	}
	typedRun(t, "the page's problem is typed", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		const problem = `{"type": "https://tools.ietf.org/html/rfc9110#section-15.5.10", "title": "Tente de novo em instantes.",
			"status": 409, "code": "idempotency_in_progress", "traceId": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}`
		r.mock.RegisterResponder("POST", typedAppointments, typedAnswer(409, "application/problem+json", problem))
		err := typedErr(r.book(typedID))
		typedOutcome(t, err, saferetry.ErrPending)
		assert.Equal(t, &saferetry.APIError{
			StatusCode: 409, Code: "idempotency_in_progress", Type: "https://tools.ietf.org/html/rfc9110#section-15.5.10",
			Title: "Tente de novo em instantes.", TraceID: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
			Header: http.Header{"Content-Type": {"application/problem+json"}}, Body: []byte(problem),
		}, typedAPIError(t, err))
		assert.ErrorContains(t, err, typedID)
		assert.NotContains(t, err.Error(), typedToken)
	})
}
