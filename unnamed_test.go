package saferetry_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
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

// unacknowledged stores the first write, and reports an error for it.
type unacknowledged struct {
	keystore.Store
	done atomic.Bool
}

func (s *unacknowledged) Save(ctx context.Context, r keystore.Record) error {
	if err := s.Store.Save(ctx, r); err != nil || s.done.Swap(true) {
		return err
	}
	return errors.New("the connection broke after the commit")
}

func TestUnnamedRequestThatMayBeStoredIsNotSafeToRepeat(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.config.Store = &unacknowledged{Store: r.store}
		c := r.client()
		_, err := (&http.Client{Transport: c.Transport()}).Post(sandbox.URL+"/api/salons/s1/appointments", "application/json", strings.NewReader("{}")) //nolint:bodyclose // it fails
		require.ErrorIs(r, err, saferetry.ErrUnknown)
		r.assertCounts(0, 0)
		failure, _ := errors.AsType[*saferetry.Error](err)
		_, err = c.Resume(r.Context(), failure.ID)
		require.NoError(r, err)
		r.assertCounts(1, 1)
	})
}
