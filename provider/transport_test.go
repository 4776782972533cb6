package provider_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

const host = "https://api.invalid"

// mocked returns a transport whose every request gets the responder's answer.
func mocked(t *testing.T, p provider.Profile, basePath string, respond httpmock.Responder) *saferetry.Transport {
	t.Helper()
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(respond)
	transport, err := saferetry.NewTransport(p, saferetry.Config{BaseURL: host + basePath, Store: keystore.NewMemory(), Base: mock})
	require.NoError(t, err)
	return transport
}

// send makes a request, such as "POST /orders", under one operation ID.
func send(t *testing.T, transport *saferetry.Transport, request, body string) (int, saferetry.Info, error) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(saferetry.WithOperation(t.Context(), "op"), method, host+path, strings.NewReader(body))
	require.NoError(t, err)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, saferetry.Info{}, err
	}
	defer resp.Body.Close()
	info, _ := saferetry.InfoOf(resp)
	return resp.StatusCode, info, nil
}

func TestRoutes(t *testing.T) {
	for _, c := range []struct {
		profile        provider.Profile
		basePaths      []string
		keyed, unkeyed []string
	}{
		{
			provider.Vellus(), []string{"", "/v2/"},
			[]string{"POST /v2/payment", "PUT /v2/payment/reverse", "POST /v2/payment/recharge", "POST /v2/payment/recharge/r1/cancel"},
			[]string{"POST /v2/payment/reverse", "POST /v2/payment/transactions"},
		},
		{provider.Xfin(), []string{"", "/v1"}, []string{"POST /v1/payouts"}, []string{"PUT /v1/payouts", "POST /v1/payouts/p1"}},
		{
			provider.PegaVez(), []string{"", "/api"},
			[]string{"POST /api/salons/s1/appointments", "POST /api/salons/s1/customers"},
			[]string{"POST /api/salons/s1/appointments/a1/cancel"},
		},
		{
			provider.Stripe(), []string{"", "/v1"},
			[]string{"POST /v1/refunds", "POST /v1/payment_intents/pi_1/capture"},
			[]string{"DELETE /v1/subscriptions/s1", "POST /v2/core/accounts", "POST /oauth/token"},
		},
		{
			provider.Adyen(), []string{"", "/v71"},
			[]string{"POST /v71/payments", "POST /v71/payments/details", "POST /v71/payments/P1/refunds"},
			[]string{"PATCH /v71/paymentLinks/L1", "POST /v71/forward", "POST /pal/servlet/Payment/v68/authorise"},
		},
		{
			provider.Adyen(), []string{"", "/checkout", "/checkout/v72/"},
			[]string{"POST /checkout/v72/payments", "POST /checkout/v72/payments/P1/captures"},
			[]string{"POST /checkout/v72/validateShopperId"},
		},
		{
			provider.Mollie(), []string{"", "/v2/"},
			[]string{"POST /v2/payments", "POST /v2/payments/tr_1/refunds"},
			[]string{"PATCH /v2/payments/tr_1", "DELETE /v2/payments/tr_1", "POST /oauth2/tokens"},
		},
	} {
		for _, basePath := range c.basePaths {
			try := func(request string) error {
				_, _, err := send(t, mocked(t, c.profile, basePath, httpmock.NewStringResponder(201, "{}")), request, "{}")
				return err
			}
			for _, request := range c.keyed {
				assert.NoError(t, try(request), "%s under %q", request, basePath)
			}
			for _, request := range c.unkeyed {
				assert.ErrorIs(t, try(request), saferetry.ErrInvalid, "%s under %q", request, basePath)
			}
		}
	}
}

var lostAnswer = httpmock.NewErrorResponder(io.ErrUnexpectedEOF)

func TestAdyenRefusalFailsTheOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := mocked(t, provider.Adyen(), "/v71", lostAnswer.Then(func(r *http.Request) (*http.Response, error) {
			card, err := io.ReadAll(r.Body)
			return httpmock.NewStringResponse(200, `{"resultCode":"`+string(card)+`"}`), err
		}))
		for _, c := range []struct {
			card  string
			state keystore.State
		}{{"Refused", keystore.Failed}, {"Refused", keystore.Failed}, {"Authorised", keystore.Succeeded}} {
			status, info, err := send(t, transport, "POST /v71/payments", c.card)
			require.NoError(t, err)
			assert.Equal(t, http.StatusOK, status)
			assert.Equal(t, c.state, info.State)
		}
	})
}

func TestClassifyCanCallAConflictDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := provider.Generic(time.Hour, "POST /payments")
		p.KeyHeader = "x-request-id"
		p.Classify = func(provider.Answer) provider.Verdict { return provider.Done }
		var keys []string
		transport := mocked(t, p, "", func(r *http.Request) (*http.Response, error) {
			if keys = append(keys, r.Header.Get("X-Request-Id")); len(keys) == 1 {
				return nil, errors.New("reset")
			}
			return httpmock.NewStringResponse(409, "{}"), nil
		})
		for range 2 {
			status, info, err := send(t, transport, "POST /payments", "{}")
			require.NoError(t, err)
			assert.Equal(t, http.StatusConflict, status)
			assert.Equal(t, keystore.Succeeded, info.State)
			assert.Equal(t, []string{info.Key, info.Key}, keys)
		}
	})
}
