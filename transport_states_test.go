package saferetry_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

// expectLocalMismatch checks that a changed request is refused, and changes nothing.
func (r *rig) expectLocalMismatch(state keystore.State, effects int) {
	r.t.Helper()
	before, sent := r.stored(), r.sent()
	got := r.payChanged()
	r.expect(got, toldNoOutcome, effects)
	require.ErrorIs(r.t, got.err, saferetry.ErrMismatch)
	require.Equal(r.t, state, got.info.State)
	require.Equal(r.t, sent, r.sent())
	require.Equal(r.t, before, r.stored())
}

func TestPreparedStateSendsOnlyTheSameRequest(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		prepared, err := r.transport.Prepare(t.Context(), r.store, orderID, r.order("", 100))
		require.NoError(t, err)
		r.expectLocalMismatch(keystore.Prepared, 0)
		r.expect(r.pay(), toldSuccess, 1)
		require.Equal(t, []string{prepared.Key}, r.keys())
	})
}

func TestPendingStateResendsOnlyTheSameRequest(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.loseAnswer()
		r.expectLocalMismatch(keystore.Pending, 1)
		got := r.pay()
		r.expect(got, toldSuccess, 1)
		require.Equal(t, 2, got.info.Attempts)
		require.Len(t, r.keys(), 1)
	})
}

func TestSucceededStateAnswersFromTheStoreHoweverOld(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		first := r.pay()
		require.False(t, first.info.Replayed)
		require.Empty(t, r.stored().Request.Body)
		time.Sleep(1000 * 24 * time.Hour)
		for _, again := range []told{r.with(token("rotated")).pay(), r.resume(orderID)} {
			r.expect(again, toldSuccess, 1)
			require.Equal(t, first.status, again.status)
			require.Equal(t, first.body, again.body)
			require.True(t, again.info.Replayed)
		}
		r.expectLocalMismatch(keystore.Succeeded, 1)
		require.Equal(t, 1, r.sent())
	})
}

func TestRejectedStateRepeatsItsAnswerAndTakesACorrection(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.Decline())
		first := r.pay()
		if r.profile.Name == "vellus" {
			// Only Vellus's replay marker proves a rejection, so it is asked once more.
			r.expect(r.pay(), toldNo, 0)
		}
		sent := r.sent()
		for _, again := range []told{r.pay(), r.resume(orderID)} {
			r.expect(again, toldNo, 0)
			require.Equal(t, first.status, again.status)
			require.Equal(t, first.body, again.body)
		}
		require.Equal(t, sent, r.sent())
		require.Equal(t, keystore.Failed, r.stored().State)
		require.Empty(t, r.stored().Request.Body)

		r.expect(r.payChanged(), toldSuccess, 1)
		require.Len(t, r.keys(), 2)
		require.Equal(t, r.body(200), string(r.fake.Ledger()[0].Body))
	})
}

func TestCorrectionGetsANewKeyEvenIfTheCallerOffersTheOld(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		for effects, want := range []telling{toldNo, toldSuccess} {
			req := r.order(orderID, effects) // an amount of 0 is invalid, and the key stores that
			req.Header.Set(keyHeader, "callers-key")
			r.expect(r.do(req), want, effects)
		}
		require.Len(t, r.keys(), 2)
	})
}

func TestFailedStateKeepsItsKeyForHalfItsLifetime(t *testing.T) {
	for age, keys := range map[time.Duration]int{12*time.Hour - time.Second: 1, 12*time.Hour + time.Second: 2, 48 * time.Hour: 2} {
		subBubble(t, age.String(), onPegaVez, func(t *testing.T, r *rig) {
			r.fake.Script(page(401), sandbox.ResetAfter())
			r.expect(r.pay(), toldNo, 0)
			time.Sleep(age)
			r.expect(r.with(token("renewed")).pay(), toldSuccess, 1)
			require.Len(t, r.keys(), keys)
		})
	}
}

func TestResumeOfAFailureSendsNothing(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.RefuseDial())
		r.expect(r.with(oneAttempt).pay(), toldFailed, 0)
		r.expect(r.resume(orderID), toldFailed, 0)
		require.Equal(t, 1, r.sent())
	})
}

func TestUnknownStateSendsNothing(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.CrashAfter())
		r.expect(r.pay(), toldUnknown, 1)
		sent := r.sent()
		r.expect(r.pay(), toldUnknown, 1)
		r.expect(r.resume(orderID), toldUnknown, 1)
		r.expectLocalMismatch(keystore.Unknown, 1)
		require.Equal(t, sent, r.sent())
	})
}

func TestResumeFinishesTheFirstRequestAfterARebuiltBody(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetBefore())
		r.expect(r.with(oneAttempt).pay(), toldPending, 0)
		r.expectLocalMismatch(keystore.Pending, 0)
		r.expect(r.resume(orderID), toldSuccess, 1)
		require.Equal(t, r.body(100), string(r.fake.Ledger()[0].Body))
		require.Len(t, r.keys(), 1)
	})
}

func TestReplayIsMarkedAndKeepsItsLocation(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetAfter())
		for _, got := range []told{r.pay(), r.pay()} { // from the provider, then from the store
			r.expect(got, toldSuccess, 1)
			require.True(t, got.info.Replayed)
			if r.profile.Name == "pegavez" {
				require.Equal(t, r.path+"/"+r.fake.Ledger()[0].ResourceID, got.header.Get("Location"))
			}
		}
	})
}

func TestMultipartKeepsItsBytesAndBoundary(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		require.NoError(t, form.WriteField("proof", "\x00\xff\r\n"))
		require.NoError(t, form.Close())
		req := r.request(orderID, http.MethodPost, r.path, body.String())
		req.Header = headerOf("Content-Type", form.FormDataContentType(), "Accept", "text/x-receipt", "X-Live", "yes")

		r.fake.Script(sandbox.Unavailable(), sandbox.Unavailable(), sandbox.Gateway(201, nil, "{}")) // the fake itself takes only JSON
		r.expect(r.with(func(c *saferetry.Config) { c.Retry.MaxAttempts = 2 }).do(req), toldPending, 0)
		r.expect(r.resume(orderID), toldSuccess, 0)
		require.Equal(t, 3, r.sent())
		for i, sent := range r.fake.Requests() {
			require.Equal(t, body.Bytes(), sent.Body)
			require.Equal(t, form.FormDataContentType(), sent.Header.Get("Content-Type"))
			require.Equal(t, "text/x-receipt", sent.Header.Get("Accept"))
			require.Equal(t, i < 2, sent.Header.Get("X-Live") != "", "other headers go only with a live call")
		}
	})
}

func TestFrozenHeadersWinOverALaterCallers(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.loseAnswer()
		req := r.order(orderID, 100)
		req.Header = headerOf("Content-Type", "text/plain", "X-Live", "yes")
		r.expect(r.do(req), toldSuccess, 1)
		sent := r.fake.Requests()[1].Header
		require.Equal(t, "application/json", sent.Get("Content-Type"))
		require.Equal(t, "yes", sent.Get("X-Live"))
	})
}

func TestLookupReadsAndNeverSends(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		_, err := r.transport.Lookup(t.Context(), orderID)
		require.ErrorIs(t, err, keystore.ErrNotFound)
		missing := r.resume(orderID)
		r.expect(missing, toldNoOutcome, 0)
		require.ErrorIs(t, missing.err, keystore.ErrNotFound)

		r.loseAnswer()
		found, err := r.transport.Lookup(t.Context(), orderID)
		require.NoError(t, err)
		require.Equal(t, keystore.Pending, found.State)
		require.Equal(t, []string{found.Key}, r.keys())
		require.Equal(t, 1, r.sent())
	})
}

func TestOnlyItsOwnTransportTouchesARecord(t *testing.T) {
	for name, stranger := range map[string]func(*rig) *rig{
		"account":  func(r *rig) *rig { return r.with(account("other")) },
		"base URL": func(r *rig) *rig { return r.with(baseURL("https://other.invalid")) },
		"profile": func(r *rig) *rig {
			other := *r
			other.profile = provider.Generic(time.Hour, "POST "+r.path)
			return other.with()
		},
	} {
		subBubble(t, name, onVellus, func(t *testing.T, r *rig) {
			other := stranger(r)
			check := func() {
				sent := r.sent()
				_, err := other.transport.Lookup(t.Context(), orderID)
				require.ErrorIs(t, err, saferetry.ErrMismatch)
				for _, got := range []told{other.pay(), other.resume(orderID)} {
					r.expect(got, toldNoOutcome, 1)
					require.ErrorIs(t, got.err, saferetry.ErrMismatch)
					require.Nil(t, got.failure.Response)
				}
				require.Equal(t, sent, r.sent())
			}
			r.loseAnswer()
			check()
			r.expect(r.pay(), toldSuccess, 1)
			check()
		})
	}
}
