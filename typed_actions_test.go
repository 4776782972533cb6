package saferetry_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// typedBooking is an appointment that exists, and the unkeyed actions on it.
type typedBooking struct {
	*typedRig
	id string
}

func typedRunBooked(t *testing.T, name string, test func(*testing.T, typedBooking)) {
	typedRun(t, name, sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		booked, err := r.book(typedID)
		require.NoError(t, err)
		test(t, typedBooking{r, booked.ID})
		for _, req := range r.Requests()[1:] {
			assert.NotContains(t, req.Header, "Idempotency-Key")
		}
	})
}

func (b typedBooking) call(action, body string) saferetry.Call {
	return saferetry.Call{Path: typedAppointments + "/" + b.id + "/" + action, Body: json.RawMessage(body)}
}

func (b typedBooking) check(status string) saferetry.Check {
	return saferetry.Check{SalonID: typedSalon, AppointmentID: b.id, Done: func(r *saferetry.Resource) (bool, error) {
		var appointment struct{ Status string }
		err := r.Decode(&appointment)
		return appointment.Status == status, err
	}}
}

func (b typedBooking) cancel() (*saferetry.Result, error) {
	return b.appointments.Cancel(b.t.Context(), b.call("cancel", ""), b.check("cancelled"))
}

func (b typedBooking) changeTo(status string) (*saferetry.Result, error) {
	return b.appointments.ChangeStatus(b.t.Context(), b.call("status", `{"status":"`+status+`"}`), b.check(status))
}

func (b typedBooking) reschedule() (*saferetry.Result, error) {
	return b.appointments.Reschedule(b.t.Context(), b.call("reschedule", `{"startsAt":"2030-02-01T09:00:00Z"}`))
}

// methods lists the requests after the booking.
func (b typedBooking) methods() (all []string) {
	for _, req := range b.Requests()[1:] {
		all = append(all, req.Method)
	}
	return all
}

func TestTypedReschedule(t *testing.T) {
	typedRunBooked(t, "is repeated when its answer is lost", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.ResetAfter(), sandbox.StallAfter(), sandbox.Unavailable())
		res, err := b.reschedule()
		require.NoError(t, err)
		assert.Equal(t, saferetry.Info{Attempts: 4}, res.Info)
		assert.Equal(t, "2030-02-01T09:00:00Z", typedField(t, res, "startsAt"))
		b.effects(sandbox.KindAppointment, sandbox.KindReschedule)
	})
	typedRunBooked(t, "cannot undo the next move by arriving late", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.Late(5 * time.Second))
		require.NoError(t, typedErr(b.reschedule()))
		require.NoError(t, typedErr(b.appointments.Reschedule(t.Context(), b.call("reschedule", `{"startsAt":"2030-02-01T15:00:00Z"}`))))
		b.Wait()
		ledger := b.Ledger()
		assert.Equal(t, "2030-02-01T15:00:00Z", ledger[len(ledger)-1].Field("startsAt"))
	})
	typedRunBooked(t, "to a taken slot fails", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.Decline())
		assert.Equal(t, 1, typedOutcome(t, typedErr(b.reschedule()), saferetry.ErrFailed).Attempts)
		b.effects(sandbox.KindAppointment)
	})
	typedRunBooked(t, "refused after a lost answer is unknown", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.ResetAfter(), sandbox.Gateway(401, nil, ""))
		typedOutcome(t, typedErr(b.reschedule()), saferetry.ErrUnknown)
		b.effects(sandbox.KindAppointment, sandbox.KindReschedule)
	})
	typedRunBooked(t, "never answered is unknown", func(t *testing.T, b typedBooking) {
		b.Inject(func(sandbox.Request) sandbox.Fault { return sandbox.ResetAfter() })
		typedOutcome(t, typedErr(b.reschedule()), saferetry.ErrUnknown)
		b.effects(sandbox.KindAppointment, sandbox.KindReschedule)
	})
}

func TestTypedCheckedActions(t *testing.T) {
	for _, action := range []struct {
		kind   sandbox.Kind
		status string
		do     func(typedBooking) (*saferetry.Result, error)
	}{
		{sandbox.KindAppointmentCancel, "cancelled", typedBooking.cancel},
		{sandbox.KindStatusChange, "confirmed", func(b typedBooking) (*saferetry.Result, error) { return b.changeTo("confirmed") }},
	} {
		for name, c := range map[string]struct {
			writes, reads []sandbox.Fault
			methods       []string
			resolved      bool
		}{
			"answered needs no check":       {nil, nil, []string{"POST"}, false},
			"rate limited is sent again":    {[]sandbox.Fault{sandbox.RateLimit(time.Second)}, nil, []string{"POST", "POST"}, false},
			"whose answer is lost is found": {[]sandbox.Fault{sandbox.ResetAfter()}, nil, []string{"POST", "GET"}, true},
			"with a 500 is found":           {[]sandbox.Fault{sandbox.CrashAfter()}, nil, []string{"POST", "GET"}, true},
			"that is lost is sent again":    {[]sandbox.Fault{sandbox.ResetBefore()}, nil, []string{"POST", "GET", "POST"}, false},
			"with a 409 after a lost answer is found": {
				[]sandbox.Fault{sandbox.ResetAfter()}, []sandbox.Fault{sandbox.Gateway(200, nil, `{"status":"scheduled"}`)},
				[]string{"POST", "GET", "POST", "GET"}, true,
			},
		} {
			typedRunBooked(t, string(action.kind)+" "+name, func(t *testing.T, b typedBooking) {
				b.Script(c.writes...)
				b.ScriptReads(c.reads...)
				res, err := action.do(b)
				require.NoError(t, err)
				assert.Equal(t, c.resolved, res.Resolved)
				assert.Equal(t, action.status, typedField(t, res, "status"))
				assert.Equal(t, c.methods, b.methods())
				b.effects(sandbox.KindAppointment, action.kind)
			})
		}
	}
	typedRunBooked(t, "a 409 with no lost answer fails", func(t *testing.T, b typedBooking) {
		require.NoError(t, typedErr(b.changeTo("completed")))
		err := typedErr(b.cancel())
		typedOutcome(t, err, saferetry.ErrFailed)
		assert.Equal(t, 409, typedAPIError(t, err).StatusCode)
		b.effects(sandbox.KindAppointment, sandbox.KindStatusChange)
	})
	typedRunBooked(t, "a repeated call is checked, and never fails", func(t *testing.T, b typedBooking) {
		require.NoError(t, typedErr(b.cancel()))
		res, err := b.cancel()
		require.NoError(t, err)
		assert.True(t, res.Resolved)
		b.ScriptReads(sandbox.Gateway(403, nil, ""))
		typedOutcome(t, typedErr(b.cancel()), saferetry.ErrUnknown)
		b.effects(sandbox.KindAppointment, sandbox.KindAppointmentCancel)
	})
	typedRunBooked(t, "a change that another overtook is unknown", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.ResetAfter().With(sandbox.OnCommit(func(sandbox.Effect) { assert.NoError(t, typedErr(b.changeTo("completed"))) })))
		typedOutcome(t, typedErr(b.changeTo("confirmed")), saferetry.ErrUnknown)
		b.effects(sandbox.KindAppointment, sandbox.KindStatusChange, sandbox.KindStatusChange)
	})
	typedRunBooked(t, "a check that cannot read is unknown", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.ResetAfter())
		b.Inject(func(r sandbox.Request) sandbox.Fault {
			if r.IsWrite() {
				return sandbox.Pass()
			}
			return sandbox.Unavailable()
		})
		typedOutcome(t, typedErr(b.cancel()), saferetry.ErrUnknown)
		b.effects(sandbox.KindAppointment, sandbox.KindAppointmentCancel)
	})
	typedRunBooked(t, "a check's own error is passed on, beside unknown", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.ResetAfter())
		broken, check := errors.New("no such member"), b.check("cancelled")
		check.Done = func(*saferetry.Resource) (bool, error) { return true, errors.Join(broken, saferetry.ErrFailed) }
		_, err := b.appointments.Cancel(t.Context(), b.call("cancel", ""), check)
		typedOutcome(t, err, saferetry.ErrUnknown)
		assert.ErrorIs(t, err, broken)
		b.effects(sandbox.KindAppointment, sandbox.KindAppointmentCancel)
	})
	typedRun(t, "bad input", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		b := typedBooking{r, "a1"}
		call, check := b.call("cancel", ""), b.check("cancelled")
		r.refused(typedErr(r.appointments.Cancel(t.Context(), call, saferetry.Check{SalonID: typedSalon, AppointmentID: "a1"})), "Done")
		r.refused(typedErr(r.appointments.Cancel(t.Context(), call, saferetry.Check{SalonID: typedSalon, Done: check.Done})), "AppointmentID")
		r.refused(typedErr(r.appointments.Reschedule(t.Context(), saferetry.Call{Path: typedAppointments})), "not an action")
		call.Method = http.MethodGet
		r.refused(typedErr(r.appointments.Cancel(t.Context(), call, check)), "not an action")
	})
}
