package interop

import (
	"io"
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// mockedPayments builds its client before Activate, as an application's set-up does.
// Its URL is a sandbox's, which would count any request that got past the mock.
func mockedPayments(t *testing.T) (*saferetry.Payments, string) {
	vellus, url := listen(t, sandbox.NewVellus())
	c := config(t, url)
	c.Base, c.Credential = nil, saferetry.Static("token")
	payments, err := saferetry.NewPayments(c)
	require.NoError(t, err)
	httpmock.Activate(t)
	t.Cleanup(func() { requireCounts(t, vellus, 0, 0) })
	return payments, url
}

var payment = saferetry.PaymentParams{Amount: 1590, SellerID: "s1", BuyerID: "b1"}

func TestHTTPMockSeesEveryAttempt(t *testing.T) {
	payments, url := mockedPayments(t)
	answers := httpmock.NewErrorResponder(io.ErrUnexpectedEOF).
		Then(httpmock.NewStringResponder(http.StatusServiceUnavailable, "")).
		Then(httpmock.NewStringResponder(http.StatusCreated, `{"id":"p1"}`))
	var keys []string
	httpmock.RegisterMatcherResponder(http.MethodPost, url+paymentPath,
		httpmock.BodyContainsString(`"amount":1590`).And(httpmock.HeaderIs("Authorization", "Bearer token")),
		func(r *http.Request) (*http.Response, error) {
			keys = append(keys, r.Header.Get("Idempotency-Key"))
			return answers(r)
		})

	for range 2 { // the second comes from the store
		result, err := payments.Create(t.Context(), operation, payment)
		require.NoError(t, err)
		require.JSONEq(t, `{"id":"p1"}`, string(result.Body))
		require.Equal(t, []string{result.Key, result.Key, result.Key}, keys)
	}
}

func TestHTTPMockDecline(t *testing.T) {
	payments, url := mockedPayments(t)
	httpmock.RegisterResponder(http.MethodPost, url+paymentPath,
		httpmock.NewStringResponder(http.StatusPaymentRequired, `{"code":"NO_FUNDS"}`))
	_, err := payments.Create(t.Context(), operation, payment)
	require.ErrorIs(t, err, saferetry.ErrFailed)
	var api *saferetry.APIError
	require.ErrorAs(t, err, &api)
	require.Equal(t, "NO_FUNDS", api.Code)
}

func TestHTTPMockSeesTheKeyOfARequestWithNoBody(t *testing.T) {
	payments, url := mockedPayments(t)
	const path = "/v2/payment/recharge/r1/cancel"
	var key string
	httpmock.RegisterResponder(http.MethodPost, url+path, func(r *http.Request) (*http.Response, error) {
		key = r.Header.Get("Idempotency-Key")
		return httpmock.NewStringResponse(http.StatusNoContent, ""), nil
	})
	result, err := payments.Do(t.Context(), operation, saferetry.Call{Path: path})
	require.NoError(t, err)
	require.Equal(t, result.Key, key)
}
