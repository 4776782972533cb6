package saferetry_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

func TestStalledRequestBodyEndsWithTheCall(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		req := r.within(time.Second, r.order(orderID, 100))
		req.Body, _ = io.Pipe()
		req.GetBody = nil
		got := r.do(req)
		r.expectUntouched(got, "read the request body")
		require.ErrorIs(t, got.err, context.DeadlineExceeded)
	})
}

func TestSwitchedProtocolIsUnclearAndNotRead(t *testing.T) {
	bubble(t, onXfin, func(_ *testing.T, r *rig) {
		switched := tripFunc(func(*http.Request) (*http.Response, error) {
			silent, _ := io.Pipe()
			return &http.Response{StatusCode: http.StatusSwitchingProtocols, Body: silent}, nil
		})
		r.expect(r.with(via(switched), oneAttempt).pay(), toldPending, 0)
	})
}

func TestWaiterGivesUpAtADeadlineOfAnyPrecision(t *testing.T) {
	bubble(t, onXfin, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.StallAfter())
		sender := inBackground(r.pay)
		time.Sleep(time.Millisecond)
		r.expect(r.do(r.within(2*time.Second+333*time.Nanosecond, r.order(orderID, 100))), toldPending, 1)
		r.expect(<-sender, toldSuccess, 1)
	})
}

func TestSessionCookieIsTheCredentialWhereThereIsNoOther(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r = r.with(ownCredential, oneAttempt)
		as := func(session string) told {
			req := r.order(orderID, 100)
			req.Header.Set("Cookie", "session="+session)
			return r.do(req)
		}
		r.fake.Script(sandbox.ResetBefore())
		r.expect(as("first"), toldPending, 0)
		require.ErrorIs(t, as("second").err, saferetry.ErrCredentialChanged)
		require.Equal(t, 1, r.sent())
	})
}
