package saferetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// Appointments is a client for Pega Vez.
type Appointments struct{ Client }

// NewAppointments returns a Pega Vez client. The credential is a token.
func NewAppointments(c Config) (*Appointments, error) {
	client, err := newClient(provider.PegaVez(), c)
	if err != nil {
		return nil, err
	}
	return &Appointments{client}, nil
}

// Resource is an appointment or a customer. The page shows no field of either, so
// read those with [Result.Decode].
type Resource struct {
	Result
	// ID is Pega Vez's, from the end of Location, and is empty where there is none.
	// The operation's is Info.ID.
	ID string
}

func resource(res *Result, err error) (*Resource, error) {
	if err != nil {
		return nil, err
	}
	r := &Resource{Result: *res}
	if u, err := url.Parse(res.Location); err == nil && u.Path != "" {
		r.ID, _ = url.PathUnescape(path.Base(u.EscapedPath())) // Parse has checked the escapes
	}
	return r, nil
}

func salonCall(method, salonID, below string, typed, extra Fields) (Call, error) {
	salon, err := segment("SalonID", salonID)
	if err != nil {
		return Call{}, err
	}
	return jsonCall(method, "/api/salons/"+salon+below, typed, extra)
}

// AppointmentParams describes an appointment. The page shows none of its fields.
type AppointmentParams struct {
	SalonID string
	Extra   Fields
}

func (p AppointmentParams) call() (Call, error) {
	return salonCall(http.MethodPost, p.SalonID, "/appointments", nil, p.Extra)
}

// Create books an appointment, at most once for the operation id. A slot that is
// taken gives [ErrFailed], with a title to show in the [*APIError].
func (s *Appointments) Create(ctx context.Context, id string, p AppointmentParams) (*Resource, error) {
	return resource(s.keyed(ctx, id, p))
}

// CustomerParams describes a customer.
type CustomerParams struct {
	SalonID string
	Name    string
	Phone   string // such as "+5511999998888"
	Extra   Fields
}

func (p CustomerParams) call() (Call, error) {
	return salonCall(http.MethodPost, p.SalonID, "/customers", Fields{"name": p.Name, "phone": p.Phone}, p.Extra)
}

// CreateCustomer registers a customer, at most once for the operation id.
func (s *Appointments) CreateCustomer(ctx context.Context, id string, p CustomerParams) (*Resource, error) {
	return resource(s.keyed(ctx, id, p))
}

func getAppointment(salonID, appointmentID string) (Call, error) {
	appointment, err := segment("AppointmentID", appointmentID)
	if err != nil {
		return Call{}, err
	}
	return salonCall(http.MethodGet, salonID, "/appointments/"+appointment, nil, nil)
}

// Get reads an appointment. It is retried, and takes no key.
func (s *Appointments) Get(ctx context.Context, salonID, appointmentID string) (*Resource, error) {
	call, err := getAppointment(salonID, appointmentID)
	if err != nil {
		return nil, invalid(err)
	}
	res, err := s.Do(ctx, "", call)
	if err != nil {
		return nil, err
	}
	return &Resource{Result: *res, ID: appointmentID}, nil
}

// Reschedule moves an appointment, and is sent again when its answer is lost, since
// a repeat gives the same result. Pega Vez's page gives no path for it, so the caller
// supplies the call. Doubt that remains is [ErrUnknown].
//
// After a lost answer it returns only once the abandoned attempt has had an
// AttemptTimeout to arrive, time allowing, so that it cannot undo your next move.
func (s *Appointments) Reschedule(ctx context.Context, call Call) (*Result, error) {
	return s.act(ctx, call, action{repeatable: true})
}

// Check says how to see whether an action on an appointment took effect.
type Check struct {
	SalonID, AppointmentID string
	// Done reports whether the appointment, as just read, shows the action's effect.
	Done func(*Resource) (bool, error)
}

// Cancel cancels an appointment, in the way that [Appointments.ChangeStatus] describes.
func (s *Appointments) Cancel(ctx context.Context, call Call, check Check) (*Result, error) {
	return s.ChangeStatus(ctx, call, check)
}

// ChangeStatus changes an appointment's status. Pega Vez's page gives no path for it,
// so the caller supplies the call.
//
// When an answer is lost, or is a 409 as a repeat would get, the appointment is read.
// If check finds the change there, the result is that appointment, with Resolved set.
// If not, a lost call is sent again. A 409 after that gives [ErrUnknown], since the
// appointment may have taken this status and then another; so does a 409 that cannot
// be checked.
func (s *Appointments) ChangeStatus(ctx context.Context, call Call, check Check) (*Result, error) {
	_, err := getAppointment(check.SalonID, check.AppointmentID)
	if check.Done == nil {
		err = errors.New("its Done function is nil")
	}
	if err != nil {
		return nil, invalid(fmt.Errorf("the check: %w", err))
	}
	return s.act(ctx, call, action{repeatable: true, happened: func(ctx context.Context) (*keystore.Response, error) {
		current, err := s.Get(ctx, check.SalonID, check.AppointmentID)
		if err != nil {
			return nil, err
		}
		if done, err := check.Done(current); err != nil || !done {
			return nil, err
		}
		return &keystore.Response{StatusCode: current.StatusCode, Header: current.Header, Body: current.Body}, nil
	}})
}

func (s *Appointments) act(ctx context.Context, call Call, a action) (*Result, error) {
	r, err := s.request(call)
	if err != nil {
		return nil, err
	}
	if r.route != "" || isRead(r.method) {
		return nil, invalid(fmt.Errorf("%s %q is not an action on an existing appointment", r.method, r.url.Path))
	}
	return s.unkeyed(ctx, r, a)
}
