package interop

import (
	"net/http"
	"testing"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

type quiet struct{}

func (quiet) Errorf(string, ...any) {}
func (quiet) Warnf(string, ...any)  {}
func (quiet) Debugf(string, ...any) {}

// restyOnTop retries three times, after any error and any status from 400.
func restyOnTop(t *testing.T, url string) *resty.Client {
	return resty.New().
		SetTransport(newTransport(t, provider.Vellus(), url, oneAttempt)).
		SetBaseURL(url).SetAuthToken("token").SetLogger(quiet{}).
		SetRetryCount(3).SetRetryWaitTime(time.Millisecond).SetRetryMaxWaitTime(time.Millisecond).
		AddRetryCondition(func(r *resty.Response, err error) bool { return err != nil || r.IsError() })
}

func restyPayment(c *resty.Client) *resty.Request {
	return c.R().SetBody(map[string]any{"amount": 1590, "sellerId": "s1", "buyerId": "b1"})
}

func TestRestyRetriesPayOnce(t *testing.T) {
	for name, identify := range map[string]func(*resty.Request) *resty.Request{
		"an operation ID": func(r *resty.Request) *resty.Request { return r.SetContext(named(t)) },
		"a key":           func(r *resty.Request) *resty.Request { return r.SetHeader("Idempotency-Key", "order-42") },
	} {
		t.Run(name, func(t *testing.T) {
			vellus, url := listen(t, sandbox.NewVellus())
			vellus.Script(sandbox.ResetAfter(), sandbox.CutBody(), sandbox.BadGateway())
			var payment struct{ ID string }
			resp, err := identify(restyPayment(restyOnTop(t, url))).SetResult(&payment).Post(paymentPath)
			require.NoError(t, err)
			require.Equal(t, 4, resp.Request.Attempt)
			requireCounts(t, vellus, 4, 1)
			require.Equal(t, vellus.Ledger()[0].ResourceID, payment.ID)
		})
	}
}

func TestRestyDeclineKeepsItsType(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Script(sandbox.DeclineAs(http.StatusPaymentRequired, "NO_FUNDS", "Saldo insuficiente"))
	type problem struct{ Title string }
	resp, err := restyPayment(restyOnTop(t, url)).SetContext(named(t)).SetError(&problem{}).Post(paymentPath)
	require.NoError(t, err)
	require.Equal(t, http.StatusPaymentRequired, resp.StatusCode())
	require.Equal(t, &problem{"Saldo insuficiente"}, resp.Error())
	// Vellus marks the second as a replay, which makes it final: the store answers the other two.
	require.Equal(t, 4, resp.Request.Attempt)
	requireCounts(t, vellus, 2, 0)
}

func TestRestyPassesTheOutcomeOn(t *testing.T) {
	vellus, url := listen(t, sandbox.NewVellus())
	vellus.Inject(func(sandbox.Request) sandbox.Fault { return sandbox.ResetAfter() })
	_, err := restyPayment(restyOnTop(t, url)).SetContext(named(t)).Post(paymentPath)
	require.ErrorIs(t, err, saferetry.ErrPending)
	requireCounts(t, vellus, 4, 1)
}
