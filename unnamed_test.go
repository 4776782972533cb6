package saferetry_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

func TestTwinOfAnUnnamedRequestInDoubtIsNotSent(t *testing.T) {
	for name, release := range map[string]func(*recRig, *saferetry.Appointments, string){
		"once it is settled": func(r *recRig, c *saferetry.Appointments, id string) {
			_, err := c.Resume(r.Context(), id)
			require.NoError(r, err)
		},
		"after a while": func(*recRig, *saferetry.Appointments, string) { time.Sleep(15 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			recRun(t, func(r *recRig) {
				r.config.Retry.MaxAttempts = 1
				c := r.client()
				post := func(body string) error {
					resp, err := (&http.Client{Transport: c.Transport()}).Post(sandbox.URL+"/api/salons/s1/appointments", "application/json", strings.NewReader(body))
					if err == nil {
						err = resp.Body.Close()
					}
					return err
				}
				r.fake.Script(sandbox.ResetAfter())
				first, ok := errors.AsType[*saferetry.Error](post(`{"n":1}`))
				require.True(r, ok)

				twin, ok := errors.AsType[*saferetry.Error](post(`{"n":1}`))
				require.True(r, ok)
				require.ErrorIs(r, twin, saferetry.ErrUnknown)
				assert.Equal(r, first.ID, twin.ID)
				require.NoError(r, post(`{"n":2}`))
				assert.Len(r, r.fake.Ledger(), 2)

				release(r, c, first.ID)
				require.NoError(r, post(`{"n":1}`))
				assert.Len(r, r.fake.Ledger(), 3)
			})
		})
	}
}
