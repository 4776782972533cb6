package saferetry_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestTypedExtra(t *testing.T) {
	typedRun(t, "is sent beside the typed fields, in order of name", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		p := typedPayment()
		p.Extra = saferetry.Fields{"z": nil, "meta": saferetry.Fields{"b": json.Number("1.10"), "a": "ação"}, "big": int64(math.MaxInt64), "note": ""}
		require.NoError(t, typedErr(r.payments.Create(t.Context(), typedID, p)))
		const want = `{"amount":1590,"big":9223372036854775807,"buyerId":"buyer-1","meta":{"a":"ação","b":1.10},"note":"","sellerId":"seller-1","z":null}`
		assert.Equal(t, want, string(r.effects(sandbox.KindPayment)[0].Body))
		assert.Len(t, p.Extra, 4, "the caller's map is left alone")
	})
	typedRun(t, "gives the same bytes after a restart", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		book := func() error {
			p := saferetry.AppointmentParams{SalonID: typedSalon, Extra: saferetry.Fields{}}
			for i := range 50 {
				p.Extra[fmt.Sprint("member", i)] = i
			}
			return typedErr(r.appointments.Create(t.Context(), typedID, p))
		}
		r.leavePending(sandbox.ResetAfter(), book)
		require.NoError(t, book())
		r.oneKey(r.effects(sandbox.KindAppointment)[0].Key)
	})
	for cause, extra := range map[string]saferetry.Fields{
		`"amount"`: {"amount": 1}, `"BuyerID"`: {"BuyerID": "x"}, "NaN": {"rate": math.NaN()}, "chan": {"c": make(chan int)},
	} {
		typedRun(t, "is refused for "+cause, sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.refused(typedErr(r.payments.Create(t.Context(), typedID, saferetry.PaymentParams{Amount: 1590, Extra: extra})), cause)
		})
	}
}

func TestTypedPathParameters(t *testing.T) {
	for value, escaped := range map[string]string{"a/b": "a%2Fb", "a?b#c": "a%3Fb%23c", "50% off": "50%25%20off", "salão": "sal%C3%A3o", "a%2Fb": "a%252Fb"} {
		typedRun(t, "recharge "+value, sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			res, err := r.payments.CancelRecharge(t.Context(), typedID, saferetry.CancelRechargeParams{RechargeID: value})
			require.NoError(t, err)
			assert.Equal(t, "/v2/payment/recharge/"+escaped+"/cancel", r.effects(sandbox.KindRechargeCancel)[0].Path)
			assert.Equal(t, value, typedField(t, res, "rechargeId"))
		})
		typedRun(t, "salon "+value, sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			r.leavePending(sandbox.ResetAfter(), func() error {
				return typedErr(r.appointments.Create(t.Context(), typedID, saferetry.AppointmentParams{SalonID: value}))
			})
			require.NoError(t, typedErr(r.appointments.Resume(t.Context(), typedID)))
			assert.Equal(t, "/api/salons/"+escaped+"/appointments", r.effects(sandbox.KindAppointment)[0].Path)
			require.Error(t, typedErr(r.appointments.Get(t.Context(), value, value)))
			assert.Equal(t, "/api/salons/"+escaped+"/appointments/"+escaped, r.Requests()[2].Path)
		})
	}
	for _, value := range []string{"", " ", ".", ".."} {
		typedRun(t, fmt.Sprintf("%q is refused", value), sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			r.refused(typedErr(r.payments.CancelRecharge(t.Context(), typedID, saferetry.CancelRechargeParams{RechargeID: value})), "RechargeID")
			r.refused(typedErr(r.appointments.CreateCustomer(t.Context(), typedID, saferetry.CustomerParams{SalonID: value})), "SalonID")
			r.refused(typedErr(r.appointments.Get(t.Context(), typedSalon, value)), "AppointmentID")
		})
	}
	for _, base := range []string{sandbox.URL + "/eu/api", " HTTPS://Sandbox.Invalid:443/eu/api/ "} {
		typedRun(t, "below "+base, sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.config.BaseURL = base
			r.restart()
			r.mock.RegisterResponder("POST", sandbox.URL+"/eu/api/v2/payment", typedAnswer(201, "application/json", `{"id":"p1"}`))
			res, err := r.pay()
			require.NoError(t, err)
			assert.Equal(t, "p1", typedField(t, res, "id"))
			assert.NotEmpty(t, res.Key)
		})
	}
}

func TestTypedDo(t *testing.T) {
	const body = "{ \"amount\" : 1590 }\n"
	typedRun(t, "sends a keyed call byte for byte, under the caller's key", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.ResetAfter())
		res, err := r.payments.Do(t.Context(), typedID, saferetry.Call{
			Path: "v2/payment", Query: url.Values{"capture": {"a b"}}, Body: json.RawMessage(body),
			Header: http.Header{"idempotency-key": {"pedido-2026-abc-123"}, "X-Trace": {"t1"}},
		})
		require.NoError(t, err)
		assert.Equal(t, "pedido-2026-abc-123", res.Key)
		r.oneKey(res.Key)
		assert.Equal(t, body, string(r.effects(sandbox.KindPayment)[0].Body))
		assert.Equal(t, "a b", r.Requests()[1].Query.Get("capture"))
		assert.Equal(t, "t1", r.Requests()[1].Header.Get("X-Trace"))
	})
	typedRun(t, "keys a route that Config.Routes adds", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.config.Routes = []string{"POST /v2/split/{id}"}
		r.restart()
		r.Script(sandbox.BadGateway(), sandbox.Gateway(201, http.Header{"Location": {"/v2/split/7"}}, "{}"))
		res, err := r.payments.Do(t.Context(), typedID, saferetry.Call{Path: "/v2/split/7"})
		require.NoError(t, err)
		assert.Equal(t, "/v2/split/7", res.Location)
		assert.Equal(t, 2, res.Attempts)
		r.oneKey(res.Key)
	})
	typedRunBooked(t, "never repeats an unkeyed write in doubt", func(t *testing.T, b typedBooking) {
		b.Script(sandbox.RefuseDial(), sandbox.ResetAfter())
		_, err := b.appointments.Do(t.Context(), "", b.call("cancel", ""))
		assert.Equal(t, 2, typedOutcome(t, err, saferetry.ErrUnknown).Attempts)
		b.effects(sandbox.KindAppointment, sandbox.KindAppointmentCancel)
	})
	for name, c := range map[string]struct {
		id    string
		call  saferetry.Call
		cause string
	}{
		"a keyed route with no ID":   {"", saferetry.Call{Path: "/v2/payment"}, "ID is empty"},
		"an unkeyed route and an ID": {typedID, saferetry.Call{Path: "/v2/other"}, "/v2/other"},
		"no path":                    {"", saferetry.Call{}, "Path"},
		"a whole URL":                {typedID, saferetry.Call{Path: sandbox.URL + "/v2/payment"}, "Path"},
		"a query in the path":        {typedID, saferetry.Call{Path: "/v2/payment?a=b"}, "Query"},
		"a bad escape":               {"", saferetry.Call{Path: "/v2/50%"}, "escaped"},
		"dots":                       {"", saferetry.Call{Path: "/v2/x/../payment"}, ".."},
		"a short key":                {typedID, saferetry.Call{Path: "/v2/payment", Header: http.Header{"Idempotency-Key": {"1234567"}}}, "8 to 128"},
		"a key with a slash":         {typedID, saferetry.Call{Path: "/v2/payment", Header: http.Header{"Idempotency-Key": {"order/12345"}}}, "'/' is not allowed"},
		"a body over 10 MiB":         {typedID, saferetry.Call{Path: "/v2/payment", Body: make([]byte, 10<<20+1)}, "MaxRequestBytes"},
	} {
		typedRun(t, "refuses "+name, sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.refused(typedErr(r.payments.Do(t.Context(), c.id, c.call)), c.cause)
		})
	}
	for name, keys := range map[string][]string{"with a space": {"a b"}, "of 256 characters": {strings.Repeat("k", 256)}, "given twice": {"one", "two"}} {
		typedRun(t, "refuses a Pega Vez key "+name, sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
			r.refused(typedErr(r.appointments.Do(t.Context(), typedID, saferetry.Call{Path: typedAppointments, Header: http.Header{"Idempotency-Key": keys}})), "Idempotency-Key")
		})
	}
}

func TestTypedOddAnswers(t *testing.T) {
	typedRun(t, "an empty success from Vellus", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.Script(sandbox.GatewayAfter(204, nil, ""))
		res, err := r.payments.Reverse(t.Context(), typedID, saferetry.ReverseParams{})
		require.NoError(t, err)
		assert.Equal(t, 1, res.Attempts)
		err = res.Decode(new(saferetry.Fields))
		assert.ErrorContains(t, err, "succeeded")
		assert.Empty(t, typedOutcomes(err))
		r.effects(sandbox.KindReversal)
	})
	typedRun(t, "a success with no Location", sandbox.NewPegaVez, func(t *testing.T, r *typedRig) {
		r.mock.RegisterResponder("POST", typedAppointments, typedAnswer(201, "application/json", `{}`))
		res, err := r.book(typedID)
		require.NoError(t, err)
		assert.Empty(t, res.ID)
	})
	typedRun(t, "an error page that is not JSON", sandbox.NewXfin, func(t *testing.T, r *typedRig) {
		r.mock.RegisterResponder("POST", "/v1/payouts", httpmock.NewStringResponder(403, "<h1>Forbidden</h1>"))
		err := typedErr(r.payOut("100"))
		typedOutcome(t, err, saferetry.ErrFailed)
		assert.Equal(t, "<h1>Forbidden</h1>", string(typedAPIError(t, err).Body))
		typedOutcome(t, typedErr(r.payouts.Resume(t.Context(), typedID)), saferetry.ErrFailed)
		assert.Equal(t, 1, r.mock.GetTotalCallCount())
	})
}

func TestTypedBadInput(t *testing.T) {
	for cause, id := range map[string]string{"empty": "", "limit is 255": strings.Repeat("x", 256), "control": "order\n42", "space": "order-42 "} {
		typedRun(t, "ID: "+cause, sandbox.NewVellus, func(t *testing.T, r *typedRig) {
			r.refused(typedErr(r.payments.Create(t.Context(), id, typedPayment())), cause)
			r.refused(typedErr(r.payouts.Prepare(t.Context(), r.store, id, typedPayout("1"))), cause)
		})
	}
	typedRun(t, "parameters", sandbox.NewVellus, func(t *testing.T, r *typedRig) {
		r.refused(typedErr(r.payments.Create(t.Context(), typedID, saferetry.PaymentParams{})), "more than zero")
		r.refused(typedErr(r.payments.Create(t.Context(), typedID, saferetry.PaymentParams{Amount: -1})), "more than zero")
		r.refused(typedErr(r.payments.Prepare(t.Context(), r.store, typedID, nil)), "nil")
		r.refused(typedErr(r.payments.Prepare(t.Context(), r.store, typedID, typedPayout("1"))), "/v1/payouts")
		r.refused(typedErr(r.payments.Prepare(t.Context(), nil, typedID, typedPayment())), "store")
	})
	store, token := keystore.NewMemory(), saferetry.Static(typedToken)
	for cause, c := range map[string]saferetry.Config{
		"Config.BaseURL": {Store: store},
		"https://":       {Store: store, BaseURL: "sandbox.invalid"},
		"Config.Store":   {BaseURL: sandbox.URL},
		"AllowPlainHTTP": {Store: store, BaseURL: "http://sandbox.invalid", Credential: token},
		"/v2/payment":    {Store: store, BaseURL: sandbox.URL, Routes: []string{"/v2/payment"}},
	} {
		assert.ErrorContains(t, typedErr(saferetry.NewPayments(c)), cause)
		assert.ErrorContains(t, typedErr(saferetry.NewPayouts(c)), cause)
		assert.ErrorContains(t, typedErr(saferetry.NewAppointments(c)), cause)
	}
}
