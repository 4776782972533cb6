package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// A client on top repeats a request that has neither an operation ID nor a key,
// after saferetry has given up on a lost answer.
func TestRetryingClientWithNoIDAndNoKey(t *testing.T) {
	for name, pay := range map[string]func(*testing.T, string) error{
		"retryablehttp": func(t *testing.T, url string) error {
			_, err := post(t.Context(), retryableOnTop(t, url), url+paymentPath, paymentBody)
			return err
		},
		"resty": func(t *testing.T, url string) error {
			_, err := restyPayment(restyOnTop(t, url)).Post(paymentPath)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			vellus, url := listen(t, sandbox.NewVellus())
			vellus.Script(sandbox.ResetAfter())
			require.ErrorIs(t, pay(t, url), saferetry.ErrUnknown)
			requireCounts(t, vellus, 1, 1)
		})
	}
}
