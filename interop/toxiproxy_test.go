package interop

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

func startProxy(t *testing.T, upstreamURL string) *toxiproxy.Proxy {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "provider", "127.0.0.1:0", strings.TrimPrefix(upstreamURL, "http://"))
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return proxy
}

func TestToxiproxy(t *testing.T) {
	for name, c := range map[string]struct {
		toxic   string
		arrives bool // the provider gets the harmed request
		stalls  bool
		status  int // that the harmed attempts show
	}{
		"request reset":   {toxic: `"type":"reset_peer","stream":"upstream"`},
		"request cut":     {toxic: `"type":"limit_data","stream":"upstream","attributes":{"bytes":60}`},
		"request stalled": {toxic: `"type":"timeout","stream":"upstream"`, stalls: true},
		"answer reset":    {toxic: `"type":"reset_peer"`, arrives: true},
		"answer stalled":  {toxic: `"type":"timeout"`, arrives: true, stalls: true},
		"headers cut":     {toxic: `"type":"limit_data","attributes":{"bytes":40}`, arrives: true},
		"body cut":        {toxic: `"type":"limit_data","attributes":{"bytes":190}`, arrives: true, status: http.StatusCreated},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			vellus, upstream := listen(t, sandbox.NewVellus())
			proxy := startProxy(t, upstream)
			_, err := proxy.Toxics.AddToxicJson(strings.NewReader("{" + c.toxic + "}"))
			require.NoError(t, err)
			url := "http://" + proxy.Listen

			// The network heals after two harmed attempts, and once the payment is made if it can be.
			harmed, healed := 0, false
			heal := func(ctx context.Context, e saferetry.Event) context.Context {
				if e.Kind != saferetry.AttemptEnded || healed || e.Verdict == provider.Busy {
					return ctx
				}
				assert.Equal(t, provider.Unclear, e.Verdict)
				assert.Equal(t, c.status, e.Status)
				if harmed++; harmed >= 2 && (len(vellus.Ledger()) == 1) == c.arrives {
					healed = true
					proxy.Toxics.ResetToxics(context.Background())
				}
				return ctx
			}
			transport := newTransport(t, provider.Vellus(), url, withToken, func(config *saferetry.Config) {
				if config.Hook = heal; c.stalls {
					config.Retry.AttemptTimeout = 300 * time.Millisecond
				}
			})

			a, err := post(named(t), transport, url+paymentPath, paymentBody)
			require.NoError(t, err)
			require.True(t, healed)
			require.Len(t, vellus.Ledger(), 1)
			require.Contains(t, a.body, vellus.Ledger()[0].ResourceID)
			require.Equal(t, a.Key, vellus.Ledger()[0].Key)
		})
	}
}
