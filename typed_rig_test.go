package saferetry_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jarcoal/httpmock"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	typedID    = "order-42/charge"
	typedToken = "secret-token-1"
	typedSalon = "3f6c2b1e"
)

// typedRig has the three typed clients on one mock transport. A request with no
// canned answer goes to the sandbox.
type typedRig struct {
	*sandbox.Provider
	t      *testing.T
	mock   *httpmock.MockTransport
	store  *keystore.Memory
	config saferetry.Config

	payments     *saferetry.Payments
	payouts      *saferetry.Payouts
	appointments *saferetry.Appointments
}

// typedRun runs test as a subtest, on a fake clock and a new rig.
func typedRun(t *testing.T, name string, provider func() *sandbox.Provider, test func(*testing.T, *typedRig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &typedRig{Provider: provider(), t: t, mock: httpmock.NewMockTransport(), store: keystore.NewMemory()}
			defer r.Close()
			r.mock.RegisterNoResponder(r.Transport().RoundTrip)
			r.config = saferetry.Config{BaseURL: sandbox.URL, Store: r.store, Credential: saferetry.Static(typedToken), Base: r.mock}
			r.restart()
			test(t, r)
		})
	})
}

// restart makes new clients from r.config, as a new process would.
func (r *typedRig) restart() {
	var err error
	r.payments, err = saferetry.NewPayments(r.config)
	require.NoError(r.t, err)
	r.payouts, err = saferetry.NewPayouts(r.config)
	require.NoError(r.t, err)
	r.appointments, err = saferetry.NewAppointments(r.config)
	require.NoError(r.t, err)
}

func (r *typedRig) pay() (*saferetry.Result, error) {
	return r.payments.Create(r.t.Context(), typedID, typedPayment())
}

func (r *typedRig) payOut(amount string) (*saferetry.Payout, error) {
	return r.payouts.Create(r.t.Context(), typedID, typedPayout(amount))
}

func (r *typedRig) book(id string) (*saferetry.Resource, error) {
	return r.appointments.Create(r.t.Context(), id, typedAppointment("2030-01-31T10:00:00Z"))
}

func typedPayment() saferetry.PaymentParams {
	return saferetry.PaymentParams{Amount: 1590, SellerID: "seller-1", BuyerID: "buyer-1"}
}

func typedPayout(amount string) saferetry.PayoutParams {
	return saferetry.PayoutParams{
		AmountBRL: decimal.RequireFromString(amount), ReceiverWallet: "0xEnderecoCarteira", PixKey: "pagador@email.com", PixKeyType: "EMAIL",
	}
}

func typedAppointment(start string) saferetry.AppointmentParams {
	return saferetry.AppointmentParams{SalonID: typedSalon, Extra: saferetry.Fields{"startsAt": start, "professionalId": "ana"}}
}

// leavePending makes one attempt under fault, which leaves the operation in doubt.
func (r *typedRig) leavePending(fault sandbox.Fault, call func() error) {
	r.t.Helper()
	r.config.Retry.MaxAttempts = 1
	r.restart()
	r.Script(fault)
	typedOutcome(r.t, call(), saferetry.ErrPending)
	r.config.Retry.MaxAttempts = 0
	r.restart()
}

// spendKey prepares an operation, and lets someone else use its key first for body.
func (r *typedRig) spendKey(c saferetry.Client, p saferetry.Params, path, body string) {
	r.t.Helper()
	record, err := c.Prepare(r.t.Context(), r.store, typedID, p)
	require.NoError(r.t, err)
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, sandbox.URL+path, strings.NewReader(body))
	require.NoError(r.t, err)
	req.Header = http.Header{"Idempotency-Key": {record.Key}, "Authorization": {"Bearer " + typedToken}, "X-Api-Key": {typedToken}}
	resp, err := r.Transport().RoundTrip(req)
	require.NoError(r.t, err)
	require.NoError(r.t, resp.Body.Close())
	require.Equal(r.t, http.StatusCreated, resp.StatusCode)
}

// effects requires that the ledger holds exactly these kinds, and returns it.
func (r *typedRig) effects(want ...sandbox.Kind) []sandbox.Effect {
	r.t.Helper()
	r.Wait()
	var got []sandbox.Kind
	for _, e := range r.Ledger() {
		got = append(got, e.Kind)
	}
	require.Equal(r.t, want, got, "the ledger")
	return r.Ledger()
}

// statuses lists what the client was answered, with 0 for no answer.
func (r *typedRig) statuses() (all []int) {
	for _, req := range r.Requests() {
		all = append(all, req.Status)
	}
	return all
}

// oneKey asserts that every write had this key and the same bytes.
func (r *typedRig) oneKey(key string) {
	r.t.Helper()
	require.NotEmpty(r.t, key)
	requests := r.Requests()
	for _, req := range requests {
		if req.IsWrite() {
			assert.Equal(r.t, []string{key}, req.Header["Idempotency-Key"])
			assert.Equal(r.t, string(requests[0].Body), string(req.Body))
		}
	}
}

// refused asserts that err names the cause, and that nothing was stored or sent.
func (r *typedRig) refused(err error, cause string) {
	r.t.Helper()
	require.ErrorIs(r.t, err, saferetry.ErrInvalid)
	assert.ErrorContains(r.t, err, cause)
	assert.Empty(r.t, typedOutcomes(err))
	assert.Zero(r.t, r.mock.GetTotalCallCount(), "requests")
	stored, err := r.store.Count(r.t.Context())
	require.NoError(r.t, err)
	assert.Empty(r.t, stored, "records")
}

func typedOutcomes(err error) (matched []error) {
	for _, outcome := range []error{saferetry.ErrFailed, saferetry.ErrPending, saferetry.ErrUnknown} {
		if errors.Is(err, outcome) {
			matched = append(matched, outcome)
		}
	}
	return matched
}

// typedOutcome requires an *Error that matches this outcome and no other, or none if none is given.
func typedOutcome(t *testing.T, err error, want ...error) saferetry.Info {
	t.Helper()
	var e *saferetry.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, want, typedOutcomes(err), "the outcome of: %v", err)
	return e.Info
}

func typedAPIError(t *testing.T, err error) *saferetry.APIError {
	t.Helper()
	var e *saferetry.APIError
	require.ErrorAs(t, err, &e)
	return e
}

func typedErr[T any](_ T, err error) error { return err }

func typedAnswer(status int, contentType, body string) httpmock.Responder {
	return httpmock.NewStringResponder(status, body).HeaderSet(http.Header{"Content-Type": {contentType}})
}

func typedField(t *testing.T, res *saferetry.Result, name string) any {
	t.Helper()
	var members saferetry.Fields
	require.NoError(t, res.Decode(&members))
	return members[name]
}
