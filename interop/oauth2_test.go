package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	customersPath = "/api/salons/s1/customers"
	customerBody  = `{"name":"Maria Souza","phone":"+5511999998888"}`
)

// rotatingTokens gives a new token each time: oauth2 takes one that lasts a second as expired.
func rotatingTokens(t *testing.T, secret string) *clientcredentials.Config {
	var issued atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, given, _ := r.BasicAuth(); given != "right" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":1}`, issued.Add(1))
	}))
	t.Cleanup(server.Close)
	return &clientcredentials.Config{ClientID: "shop", ClientSecret: secret, TokenURL: server.URL, AuthStyle: oauth2.AuthStyleInHeader}
}

// oauth2OnTop also fetches its tokens through the transport, as oauth2 does by default.
func oauth2OnTop(t *testing.T, secret string, transport *saferetry.Transport) http.RoundTripper {
	ctx := context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: transport})
	return rotatingTokens(t, secret).Client(ctx).Transport
}

func TestOAuth2OnTopKeepsOneTokenThroughACall(t *testing.T) {
	pegaVez, url := listen(t, sandbox.NewPegaVez())
	pegaVez.Script(sandbox.ResetAfter(), sandbox.CutBody())
	a, err := post(named(t), oauth2OnTop(t, "right", newTransport(t, provider.PegaVez(), url)), url+customersPath, customerBody)
	require.NoError(t, err)
	require.Equal(t, http.StatusCreated, a.status)
	requireCounts(t, pegaVez, 3, 1)
}

func TestOAuth2RotationInDoubtStopsWhereKeysBelongToTheToken(t *testing.T) {
	pegaVez, url := listen(t, sandbox.NewPegaVez())
	pegaVez.Script(sandbox.ResetAfter())
	rt := oauth2OnTop(t, "right", newTransport(t, provider.PegaVez(), url, oneAttempt))
	_, err := post(named(t), rt, url+customersPath, customerBody)
	require.ErrorIs(t, err, saferetry.ErrPending)

	_, err = post(named(t), rt, url+customersPath, customerBody)
	require.ErrorIs(t, err, saferetry.ErrUnknown)
	require.ErrorIs(t, err, saferetry.ErrCredentialChanged)
	requireCounts(t, pegaVez, 1, 1)
}

func TestOAuth2RotationInDoubtFinishesWhereKeysOutliveTheToken(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Script(sandbox.ResetAfter())
	rt := oauth2OnTop(t, "right", newTransport(t, provider.Vellus(), url, oneAttempt))
	_, err := post(named(t), rt, url+paymentPath, paymentBody)
	require.ErrorIs(t, err, saferetry.ErrPending)

	a, err := post(named(t), rt, url+paymentPath, paymentBody)
	require.NoError(t, err)
	require.True(t, a.Replayed)
	requireCounts(t, vellus, 2, 1)
}

func TestOAuth2DeclineIsTheProvidersAnswer(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Script(sandbox.Decline())
	a, err := post(named(t), oauth2OnTop(t, "right", newTransport(t, provider.Vellus(), url)), url+paymentPath, paymentBody)
	require.NoError(t, err)
	require.Equal(t, http.StatusPaymentRequired, a.status)
	requireCounts(t, vellus, 1, 0)
}

func TestOAuth2ErrorKeepsItsType(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	tokens := rotatingTokens(t, "wrong").TokenSource(t.Context())
	for name, rt := range map[string]http.RoundTripper{
		"on top": oauth2OnTop(t, "wrong", newTransport(t, provider.Vellus(), url)),
		"as the credential": newTransport(t, provider.Vellus(), url, oneAttempt, func(c *saferetry.Config) {
			c.Credential = func(context.Context) (string, error) {
				token, err := tokens.Token()
				if err != nil {
					return "", err
				}
				return token.AccessToken, nil
			}
		}),
	} {
		_, err := post(named(t), rt, url+paymentPath, paymentBody)
		var refused *oauth2.RetrieveError
		require.ErrorAs(t, err, &refused, name)
		require.Equal(t, "invalid_client", refused.ErrorCode, name)
	}
	requireCounts(t, vellus, 0, 0)
}
