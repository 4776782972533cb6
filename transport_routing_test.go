package saferetry_test

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

const transactionsPath = "/v2/payment/transactions"

func TestNamedOperationKeepsOneKeyAndBody(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.Unavailable(), sandbox.ResetAfter())
		got := r.pay()
		r.expect(got, toldSuccess, 1)
		require.Equal(t, saferetry.Info{ID: orderID, Key: r.fake.Ledger()[0].Key, State: keystore.Succeeded, Attempts: 3, Replayed: true}, got.info)
		require.NoError(t, uuid.Validate(got.info.Key))
		for _, req := range r.fake.Requests() {
			require.Equal(t, []string{got.info.Key, r.body(100), firstToken}, []string{req.Key, string(req.Body), req.Credential})
		}
	})
}

func TestCallersKeyIsSentOnceOnEveryAttempt(t *testing.T) {
	for _, spelling := range []string{keyHeader, "idempotency-key"} {
		subBubble(t, spelling, onPegaVez, func(t *testing.T, r *rig) {
			r.fake.Script(sandbox.Unavailable())
			req := r.order(orderID, 100)
			req.Header[spelling] = []string{"callers-key"}
			r.expect(r.do(req), toldSuccess, 1)
			require.Equal(t, 2, r.sent())
			for _, sent := range r.fake.Requests() {
				require.Equal(t, []string{"callers-key"}, sent.Header[keyHeader])
			}
		})
	}
}

func TestStoredKeyWinsWhileTheOperationIsOpen(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		first := r.loseAnswer()
		req := r.order(orderID, 100)
		req.Header.Set(keyHeader, "a-newer-key")
		r.expect(r.do(req), toldSuccess, 1)
		require.Equal(t, []string{first.info.Key}, r.keys())
	})
}

func TestKeyAloneNamesTheOperationWithinItsAccount(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		send := func(r *rig, amount int) told {
			req := r.order("", amount)
			req.Header.Set(keyHeader, "callers-key")
			return r.do(req)
		}
		r.fake.Script(sandbox.ResetAfter())
		first := send(r.with(oneAttempt), 100)
		r.expect(first, toldPending, 1)
		again := send(r, 100)
		r.expect(again, toldSuccess, 1)
		require.Equal(t, first.info.ID, again.info.ID)

		changed := send(r, 200)
		r.expect(changed, toldNoOutcome, 1)
		require.ErrorIs(t, changed.err, saferetry.ErrMismatch)

		other := send(r.with(account("other"), token("other-token")), 100)
		r.expect(other, toldSuccess, 2)
		require.NotEqual(t, first.info.ID, other.info.ID)
	})
}

func TestAnonymousDoubtIsUnknownUntilResumed(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetAfter())
		got := r.with(oneAttempt).do(r.order("", 100))
		r.expect(got, toldUnknown, 1)
		require.Equal(t, []string{got.info.ID}, r.keys())
		r.expect(r.resume(got.info.ID), toldSuccess, 1)
	})
}

func TestEqualBodiesAreStillTwoOperations(t *testing.T) {
	for name, ids := range map[string][2]string{"named": {"a", "b"}, "anonymous": {}} {
		subBubble(t, name, onXfin, func(t *testing.T, r *rig) {
			r.expect(r.do(r.order(ids[0], 100)), toldSuccess, 1)
			r.expect(r.do(r.order(ids[1], 100)), toldSuccess, 2)
			require.Len(t, r.keys(), 2)
		})
	}
}

func TestSharedHeaderMapCarriesNoKeyOver(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		shared := headerOf("Accept-Encoding", "gzip", "X-Note", "hello")
		before := shared.Clone()
		for n := 1; n <= 2; n++ {
			req := r.order("", n)
			req.Header = shared
			address := req.URL.String()
			r.expect(r.do(req), toldSuccess, n)
			require.Equal(t, before, req.Header)
			require.Equal(t, address, req.URL.String())
		}
		require.Len(t, r.keys(), 2)
	})
}

func TestSharedContextIsALocalMismatch(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		first := r.order(orderID, 100)
		r.expect(r.do(first), toldSuccess, 1)
		for _, other := range []*http.Request{
			r.order("", 200),
			r.request("", http.MethodPost, "/v2/payment/recharge", r.body(100)),
			r.request("", http.MethodPost, r.path+"?split=2", r.body(100)),
		} {
			got := r.do(other.WithContext(first.Context()))
			r.expect(got, toldNoOutcome, 1)
			require.ErrorIs(t, got.err, saferetry.ErrMismatch)
		}
		require.Equal(t, 1, r.sent())
	})
}

func TestReadIsRetriedWithNoKeyAndNoRecord(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		subBubble(t, method, onVellus, func(t *testing.T, r *rig) {
			r.fake.ScriptReads(sandbox.ResetAfter(), sandbox.StallBefore(), sandbox.BadGateway(), sandbox.RateLimit(0), page(200))
			got := r.do(r.request(orderID, method, transactionsPath, ""))
			r.expect(got, toldSuccess, 0)
			require.Equal(t, saferetry.Info{Attempts: 5}, got.info)
			require.Equal(t, []string{""}, r.keys())
			require.Equal(t, firstToken, r.fake.Requests()[4].Credential)
			require.Zero(t, r.store.saves.Load()+r.store.loads.Load())
		})
	}
}

func TestFailedReadHasNoOutcome(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		r.expect(r.do(r.request("", http.MethodGet, "/missing", "")), toldNo, 0)
		require.Equal(t, 1, r.sent())
		r.always(sandbox.RefuseDial())
		r.expect(r.do(r.request("", http.MethodGet, transactionsPath, "")), toldNoOutcome, 0)
	})
}

// unkeyed returns a rig for which the fake's write takes no key.
func (r *rig) unkeyed() *rig {
	return r.with(func(c *saferetry.Config) { c.Routes = []string{"POST /elsewhere"} })
}

func TestUnkeyedWriteIsResentOnlyWhenItHadNoEffect(t *testing.T) {
	for name, tc := range map[string]struct {
		fault         sandbox.Fault
		want          telling
		sent, effects int
	}{
		"refused dial": {sandbox.RefuseDial(), toldSuccess, 2, 1},
		"429":          {sandbox.RateLimit(0), toldSuccess, 2, 1},
		"declined":     {sandbox.Decline(), toldNo, 1, 0},
		"401":          {page(401), toldNo, 1, 0},
		"lost answer":  {sandbox.ResetAfter(), toldUnknown, 1, 1},
		"lost request": {sandbox.ResetBefore(), toldUnknown, 1, 0},
		"timeout":      {sandbox.StallAfter(), toldUnknown, 1, 1},
		"cut body":     {sandbox.CutBody(), toldUnknown, 1, 1},
		"503":          {sandbox.GatewayAfter(503, nil, ""), toldUnknown, 1, 1},
		"redirect":     {sandbox.GatewayAfter(303, headerOf("Location", "/done"), ""), toldUnknown, 1, 1},
	} {
		subBubble(t, name, onXfin, func(t *testing.T, r *rig) {
			r.fake.Script(tc.fault)
			r.expect(r.unkeyed().do(r.order("", 100)), tc.want, tc.effects)
			require.Equal(t, tc.sent, r.sent())
			require.Equal(t, []string{""}, r.keys())
			require.Zero(t, r.store.saves.Load())
		})
	}
	subBubble(t, "never reached", onXfin, func(_ *testing.T, r *rig) {
		r.always(sandbox.RefuseDial())
		r.expect(r.unkeyed().do(r.order("", 100)), toldFailed, 0)
	})
	subBubble(t, "the caller's key is kept, and not trusted", onXfin, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetAfter())
		req := r.order("", 100)
		req.Header.Set(keyHeader, "callers-key")
		r.expect(r.unkeyed().do(req), toldUnknown, 1)
		require.Equal(t, []string{"callers-key"}, r.keys())
	})
}

// The fake's transport answers in memory for any host.
var otherOrigins = []string{"https://other.invalid", "http://sandbox.invalid", "https://sandbox.invalid:8443", "https://sandbox.invalid.other.invalid"}

func TestOperationThatCannotBeProtectedIsRefused(t *testing.T) {
	bubble(t, onVellus, func(_ *testing.T, r *rig) {
		r.expectUntouched(r.do(r.request(orderID, http.MethodPost, "/v2/other", "{}")), "takes no idempotency key")
		r.expectUntouched(r.do(r.request(orderID, http.MethodDelete, r.path, "")), "takes no idempotency key")
		for _, origin := range otherOrigins {
			r.expectUntouched(r.do(r.request(orderID, http.MethodPost, origin+r.path, "{}")), "another host")
		}
	})
}

func TestOtherHostsGetNoCredentialKeyOrRetry(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.always(sandbox.Unavailable())
		for _, origin := range otherOrigins {
			for _, req := range []*http.Request{r.request("", http.MethodPost, origin+r.path, "{}"), r.request(orderID, http.MethodGet, origin, "")} {
				got := r.do(req)
				r.expect(got, toldNo, 0)
				require.False(t, got.managed)
			}
		}
		require.Equal(t, 2*len(otherOrigins), r.sent())
		for _, req := range r.fake.Requests() {
			require.Empty(t, req.Credential+req.Key)
		}
		require.Zero(t, r.store.saves.Load())
	})
}

func TestSpellingsOfTheBaseURLAreOneProvider(t *testing.T) {
	for _, spelling := range []string{sandbox.URL + "/", sandbox.URL + ":443", sandbox.URL + ".:0443", "HTTPS://Sandbox.INVALID", " " + sandbox.URL + "\n"} {
		subBubble(t, spelling, onVellus, func(t *testing.T, r *rig) {
			r.loseAnswer()
			r.expect(r.with(baseURL(spelling)).do(r.order(orderID, 100)), toldSuccess, 1)
			r.expect(r.do(r.request(orderID, http.MethodPost, "https://SANDBOX.invalid:443"+r.path, r.body(100))), toldSuccess, 1)
			require.Equal(t, 2, r.sent())
		})
	}
}

func TestBaseURLMayHaveAPath(t *testing.T) {
	subBubble(t, "part of the route", onVellus, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetAfter())
		r.expect(r.with(baseURL(sandbox.URL+"/v2/")).do(r.order(orderID, 100)), toldSuccess, 1)
	})
	subBubble(t, "before the route", onVellus, func(_ *testing.T, r *rig) {
		r.fake.Script(sandbox.ResetAfter())
		proxy := tripFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.URL.Path = req.URL.Path[len("/proxy"):]
			return r.fake.Transport().RoundTrip(req)
		})
		r.expect(r.with(baseURL(sandbox.URL+"/proxy"), via(proxy)).pay(), toldSuccess, 1)
	})
}

func TestInfoOfKnowsOnlyOurResponses(t *testing.T) {
	bubble(t, onVellus, func(t *testing.T, r *rig) {
		got := r.through(&http.Client{Timeout: maxElapsed}, r.order(orderID, 100))
		r.expect(got, toldSuccess, 1)
		require.True(t, got.managed)
		require.Equal(t, saferetry.Info{ID: orderID, Key: r.keys()[0], State: keystore.Succeeded, Attempts: 1}, got.info)
		for _, resp := range []*http.Response{nil, {}, {Request: r.order(orderID, 100)}} {
			_, ok := saferetry.InfoOf(resp)
			require.False(t, ok)
		}
	})
}
