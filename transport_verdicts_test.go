package saferetry_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func problem(status int, body string, header ...string) sandbox.Fault {
	return sandbox.Gateway(status, headerOf(append(header, "Content-Type", "Application/Problem+JSON; Charset=UTF-8")...), body)
}

// ending is a cell of the verdict table: how a call ends if every attempt gets that verdict.
type ending struct {
	told  telling
	state keystore.State
	sent  int // 0: until time runs out
}

func TestEachVerdictInAndOutOfDoubt(t *testing.T) {
	var (
		failedAtOnce = ending{toldNo, keystore.Failed, 1}
		failedLater  = ending{toldNo, keystore.Failed, 2}
		stopped      = ending{toldPending, keystore.Pending, 1}
		askedTwice   = ending{toldPending, keystore.Pending, 2}
		retried      = ending{toldPending, keystore.Pending, 0}
		unknown      = ending{toldUnknown, keystore.Unknown, 1}
		done         = ending{toldSuccess, keystore.Succeeded, 1}
	)
	for _, tc := range []struct {
		name           string
		on             contract
		fault          sandbox.Fault
		clear, inDoubt ending
		mismatch       bool
	}{
		{name: "done", on: onXfin, fault: sandbox.Pass(), clear: done, inDoubt: done},
		{name: "rejected", on: onXfin, fault: sandbox.Decline(), clear: failedAtOnce, inDoubt: failedLater},
		{name: "rejected with 409", on: onPegaVez, fault: sandbox.Decline(), clear: failedAtOnce, inDoubt: failedLater},
		{name: "rejected once marked", on: onVellus, fault: sandbox.Decline(), clear: failedAtOnce, inDoubt: failedLater},
		{name: "marked rejection", on: onVellus, fault: problem(402, "{}", "Idempotent-Replayed", "TRUE"), clear: failedAtOnce, inDoubt: failedAtOnce},
		{name: "401", on: onVellus, fault: page(401), clear: failedAtOnce, inDoubt: stopped},
		{name: "403", on: onPegaVez, fault: page(403), clear: failedAtOnce, inDoubt: stopped},
		{name: "404", on: onXfin, fault: page(404), clear: failedAtOnce, inDoubt: stopped},
		{name: "404 where replays are marked", on: onPegaVez, fault: page(404), clear: failedAtOnce, inDoubt: askedTwice},
		{name: "a gateway's 400", on: onXfin, fault: page(400), clear: failedAtOnce, inDoubt: stopped},
		{name: "bad key", on: onPegaVez, fault: problem(400, `{"code":"idempotency_key_invalid"}`), clear: failedAtOnce, inDoubt: askedTwice},
		{name: "429", on: onVellus, fault: sandbox.RateLimit(time.Second), clear: ending{toldNo, keystore.Failed, 0}, inDoubt: retried},
		{name: "429 before the marker", on: onVellus, fault: page(429, "Idempotent-Replayed", "true"), clear: ending{toldNo, keystore.Failed, 0}, inDoubt: retried},
		{name: "not sent", on: onVellus, fault: sandbox.RefuseDial(), clear: ending{toldFailed, keystore.Failed, 0}, inDoubt: retried},
		{name: "in progress", on: onPegaVez, fault: problem(409, `{"code":"IDEMPOTENCY_IN_PROGRESS"}`), clear: retried, inDoubt: retried},
		{name: "any 409 of Xfin", on: onXfin, fault: problem(409, `{"error":"x"}`), clear: retried, inDoubt: retried},
		{name: "code before the marker", on: onVellus, fault: problem(409, `{"type":"/e/idempotency_operation_in_progress"}`, "Idempotent-Replayed", "true"), clear: retried, inDoubt: retried},
		{name: "timeout", on: onVellus, fault: sandbox.StallBefore(), clear: retried, inDoubt: retried},
		{name: "reset", on: onVellus, fault: sandbox.ResetBefore(), clear: retried, inDoubt: retried},
		{name: "408", on: onXfin, fault: page(408), clear: retried, inDoubt: retried},
		{name: "500", on: onXfin, fault: page(500), clear: retried, inDoubt: retried},
		{name: "HTML 502", on: onVellus, fault: sandbox.BadGateway(), clear: retried, inDoubt: retried},
		{name: "unreadable 409", on: onPegaVez, fault: page(409), clear: retried, inDoubt: retried},
		{name: "2xx that is not JSON", on: onXfin, fault: page(200), clear: retried, inDoubt: retried},
		{name: "cut rejection", on: onXfin, fault: sandbox.Decline().With(sandbox.CutBody()), clear: retried, inDoubt: retried},
		{name: "302", on: onVellus, fault: page(302, "Location", "/done"), clear: stopped, inDoubt: stopped},
		{name: "307", on: onVellus, fault: page(307, "Location", "/done"), clear: stopped, inDoubt: stopped},
		{name: "mismatch at Vellus", on: onVellus, fault: problem(422, `{"code":"idempotency_key_reused"}`), clear: unknown, inDoubt: unknown, mismatch: true},
		{name: "mismatch at Pega Vez", on: onPegaVez, fault: problem(422, `{"code":"Idempotency_Mismatch"}`), clear: unknown, inDoubt: unknown, mismatch: true},
		{name: "cannot tell", on: onPegaVez, fault: problem(409, `{"code":"idempotency_unknown_result"}`), clear: unknown, inDoubt: unknown},
		{name: "marked 5xx", on: onVellus, fault: page(502, "Idempotent-Replayed", "true"), clear: unknown, inDoubt: unknown},
		{name: "500 at Vellus", on: onVellus, fault: page(500), clear: ending{toldUnknown, keystore.Unknown, 2}, inDoubt: unknown},
	} {
		for column, want := range map[string]ending{"clear": tc.clear, "doubt from this call": tc.inDoubt, "doubt from the record": tc.inDoubt} {
			subBubble(t, tc.name+"/"+column, tc.on, func(t *testing.T, r *rig) {
				earlier, effects := 0, 0
				if column != "clear" {
					earlier = 1
					r.fake.Script(sandbox.ResetBefore())
				}
				if column == "doubt from the record" {
					r.expect(r.with(oneAttempt).pay(), toldPending, 0)
				}
				if want.told == toldSuccess {
					effects = 1
				}
				r.always(tc.fault)
				start := time.Now()
				got := r.pay()
				r.expect(got, want.told, effects)
				require.Equal(t, want.state, r.stored().State)
				require.Equal(t, want.state, got.info.State)
				require.Equal(t, []string{got.info.Key}, r.keys())
				require.Equal(t, r.sent(), got.info.Attempts)
				require.Equal(t, tc.mismatch, got.failure != nil && got.failure.Is(saferetry.ErrMismatch))
				if want.sent > 0 {
					require.Equal(t, want.sent, r.sent()-earlier)
				} else {
					require.WithinRange(t, time.Now(), start.Add(maxElapsed-20*time.Second), start.Add(maxElapsed))
				}
			})
		}
	}
}

func TestRetryOvercomesEachNetworkFault(t *testing.T) {
	for _, fault := range append(sandbox.NetworkFaults(), sandbox.StallBody(), sandbox.Slow(time.Minute), page(409)) {
		t.Run(fault.String(), func(t *testing.T) {
			onEachProvider(t, func(t *testing.T, r *rig) {
				r.fake.Script(fault)
				got := r.pay()
				r.expect(got, toldSuccess, 1)
				require.NoError(t, got.bodyErr)
				require.Contains(t, got.body, r.fake.Ledger()[0].ResourceID)
			})
		})
	}
}

func TestRejectionInDoubtWaitsForALateArrival(t *testing.T) {
	for _, c := range []contract{onXfin, onPegaVez} {
		subBubble(t, c.profile.Name, c, func(_ *testing.T, r *rig) {
			r.fake.Script(sandbox.Late(attemptTimeout-time.Second), sandbox.Decline())
			r.expect(r.pay(), toldSuccess, 1)
		})
	}
	subBubble(t, "counted from the end of the unclear attempt", onXfin, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.Late(2*attemptTimeout-time.Second).With(sandbox.StallBefore()), sandbox.Decline())
		r.expect(r.pay(), toldSuccess, 1)
	})
	subBubble(t, "in another process", onXfin, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.Late(attemptTimeout-time.Second), sandbox.Decline())
		r.with(oneAttempt).pay()
		r.expect(r.pay(), toldSuccess, 1)
	})
	subBubble(t, "with no time to wait", onXfin, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.Late(attemptTimeout-time.Second), sandbox.Decline())
		r.expect(r.do(r.within(5*time.Second, r.order(orderID, 100))), toldPending, 1)
	})
	subBubble(t, "not when the doubt is old", onXfin, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetBefore(), sandbox.Decline())
		r.expect(r.with(oneAttempt).pay(), toldPending, 0)
		time.Sleep(attemptTimeout)
		r.expect(r.pay(), toldNo, 0)
		require.Equal(t, 2, r.sent())
	})
}

func TestPendingErrorKeepsTheProxysLastAnswer(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.always(sandbox.GatewayAfter(503, nil, "upstream is away"))
		got := r.pay()
		r.expect(got, toldPending, 1)
		require.Equal(t, orderID, got.info.ID)
		require.Equal(t, 503, got.failure.Response.StatusCode)
		require.Equal(t, "upstream is away", string(got.failure.Response.Body))
		require.False(t, got.info.RetryAt.Before(time.Now()))
	})
}

func TestLostAnswerIsNeverReportedAsAFailure(t *testing.T) {
	for _, then := range []sandbox.Fault{sandbox.RefuseDial(), page(401), page(404), sandbox.RateLimit(time.Hour)} {
		subBubble(t, then.String(), onXfin, func(_ *testing.T, r *rig) {
			r.fake.Script(sandbox.ResetAfter())
			r.always(then)
			r.expect(r.pay(), toldPending, 1)
			r.expect(r.pay(), toldPending, 1)
		})
	}
}

func TestBusinessConflictIsOneAttemptWithItsTitle(t *testing.T) {
	for _, code := range []string{"plan_limit", "slot_taken", "invalid_transition", ""} {
		subBubble(t, code, onPegaVez, func(t *testing.T, r *rig) {
			r.fake.Script(sandbox.DeclineAs(http.StatusConflict, code, "Fit to show"))
			got := r.pay()
			r.expect(got, toldNo, 0)
			require.Contains(t, got.body, `"title":"Fit to show"`)
			require.Equal(t, 1, r.sent())
		})
	}
}

func TestOneKeyOnTwoOperationsIsNotReportedAsPaid(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		first, second := r.order("first", 100), r.order("second", 200)
		first.Header.Set(keyHeader, "shared-key")
		second.Header.Set(keyHeader, "shared-key")
		r.expect(r.do(first), toldSuccess, 1)
		got := r.do(second)
		r.expect(got, toldUnknown, 1)
		require.ErrorIs(t, got.err, saferetry.ErrMismatch)
	})
}

func TestOneKeyOnTwoRecipientsIsNotReportedAsPaid(t *testing.T) {
	for _, before := range []sandbox.Fault{sandbox.Pass(), sandbox.Unavailable()} {
		subBubble(t, before.String(), onXfin, func(_ *testing.T, r *rig) {
			payTo := func(name string) told {
				req := r.request(name, http.MethodPost, r.path, `{"amount_brl":100,"pix_key":"`+name+`@example.com"}`)
				req.Header.Set(keyHeader, "shared-key")
				return r.do(req)
			}
			r.expect(payTo("ana"), toldSuccess, 1)
			r.fake.Script(before)
			r.expect(payTo("bia"), toldUnknown, 1)
		})
	}
}

func TestCrashAtTheProviderEndsAsItsPageSays(t *testing.T) {
	for name, tc := range map[string]struct {
		on      contract
		fault   sandbox.Fault
		want    telling
		effects int
	}{
		"Vellus before":   {onVellus, sandbox.CrashBefore(), toldUnknown, 0},
		"Vellus after":    {onVellus, sandbox.CrashAfter(), toldUnknown, 1},
		"Xfin before":     {onXfin, sandbox.CrashBefore(), toldSuccess, 1},
		"Xfin after":      {onXfin, sandbox.CrashAfter(), toldSuccess, 1},
		"Pega Vez before": {onPegaVez, sandbox.CrashBefore(), toldSuccess, 1},
		"Pega Vez after":  {onPegaVez, sandbox.CrashAfter(), toldUnknown, 1},
	} {
		subBubble(t, name, tc.on, func(_ *testing.T, r *rig) {
			r.fake.Script(tc.fault)
			r.expect(r.pay(), tc.want, tc.effects)
		})
	}
}
