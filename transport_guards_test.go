package saferetry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

const usableKeyLife = 23 * time.Hour // 24 h, less the margin

func TestKeyIsResentUntilItsMargin(t *testing.T) {
	onEachProvider(t, func(_ *testing.T, r *rig) {
		r.loseAnswer()
		time.Sleep(usableKeyLife - time.Second)
		r.expect(r.pay(), toldSuccess, 1)
	})
}

func TestExpiredKeyIsNeverResent(t *testing.T) {
	for _, age := range []time.Duration{usableKeyLife, 25 * time.Hour} {
		t.Run(age.String(), func(t *testing.T) {
			onEachProvider(t, func(t *testing.T, r *rig) {
				r.loseAnswer()
				time.Sleep(age)
				for _, got := range []told{r.pay(), r.pay(), r.resume(orderID)} {
					r.expect(got, toldUnknown, 1)
					require.ErrorIs(t, got.err, saferetry.ErrKeyExpired)
				}
				require.Equal(t, keystore.Unknown, r.stored().State)
				require.Equal(t, 1, r.sent())
			})
		})
	}
}

func TestKeyExpiryIsCheckedBeforeEverySend(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		limit := time.Now().Add(usableKeyLife)
		r.loseAnswer()
		time.Sleep(usableKeyLife - time.Minute)
		r.always(sandbox.Unavailable())
		got := r.pay()
		r.expect(got, toldUnknown, 1)
		require.ErrorIs(t, got.err, saferetry.ErrKeyExpired)
		require.Greater(t, r.sent(), 2)
		require.True(t, r.fake.Requests()[r.sent()-1].Time.Before(limit))
	})
}

func TestKeyLifetimeCountsFromItsFirstSend(t *testing.T) {
	subBubble(t, "also one that failed", onPegaVez, func(t *testing.T, r *rig) {
		r.fake.Script(page(401))
		r.expect(r.pay(), toldNo, 0)
		time.Sleep(11 * time.Hour)
		r.loseAnswer()
		time.Sleep(12 * time.Hour)
		got := r.pay()
		r.expect(got, toldUnknown, 1)
		require.ErrorIs(t, got.err, saferetry.ErrKeyExpired)
	})
	subBubble(t, "afresh for a new key", onPegaVez, func(_ *testing.T, r *rig) {
		r.fake.Script(page(401))
		r.expect(r.pay(), toldNo, 0)
		time.Sleep(13 * time.Hour)
		r.loseAnswer()
		time.Sleep(22 * time.Hour)
		r.expect(r.pay(), toldSuccess, 1)
	})
}

func TestChangedCredentialStopsUntilItIsRightAgain(t *testing.T) {
	for _, c := range []contract{onXfin, onPegaVez} {
		subBubble(t, c.profile.Name, c, func(t *testing.T, r *rig) {
			r.loseAnswer()
			rotated := r.with(token("rotated"))
			for _, got := range []told{rotated.pay(), rotated.pay(), rotated.resume(orderID)} {
				r.expect(got, toldUnknown, 1)
				require.ErrorIs(t, got.err, saferetry.ErrCredentialChanged)
			}
			require.Equal(t, 1, r.sent())
			r.expect(r.pay(), toldSuccess, 1)
		})
	}
}

func TestRightCredentialDoesNotReviveAnExpiredKey(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.loseAnswer()
		r.expect(r.with(token("rotated")).pay(), toldUnknown, 1)
		time.Sleep(25 * time.Hour)
		got := r.pay()
		r.expect(got, toldUnknown, 1)
		require.ErrorIs(t, got.err, saferetry.ErrKeyExpired)
	})
}

func TestCredentialInTheRequestIsGuardedToo(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r = r.with(ownCredential, oneAttempt)
		send := func(name, value string) told {
			req := r.order(orderID, 100)
			req.Header[name] = []string{value}
			return r.do(req)
		}
		r.fake.Script(sandbox.ResetAfter())
		r.expect(send("X-Api-Key", "one"), toldPending, 1)
		r.expect(r.resume(orderID), toldPending, 1) // it has no credential to send
		changed := send("x-api-key", "two")
		r.expect(changed, toldUnknown, 1)
		require.ErrorIs(t, changed.err, saferetry.ErrCredentialChanged)
		require.Equal(t, 1, r.sent())
		r.expect(send("x-api-key", "one"), toldSuccess, 1)
	})
}

func TestScopeHeaderIsGuarded(t *testing.T) {
	scoped := onVellus
	scoped.profile.Scope = []string{"x-tenant"}
	bubble(t, scoped, func(t *testing.T, r *rig) {
		r.loseAnswer()
		req := r.order(orderID, 100)
		req.Header.Set("X-Tenant", "other")
		got := r.do(req)
		r.expect(got, toldUnknown, 1)
		require.ErrorIs(t, got.err, saferetry.ErrCredentialChanged)
		require.Equal(t, 1, r.sent())
	})
}

func TestCredentialIsAskedOnceOnlyWhereItScopesTheKey(t *testing.T) {
	onEachProvider(t, func(t *testing.T, r *rig) {
		asked := 0
		r = r.with(func(c *saferetry.Config) {
			c.Credential = func(context.Context) (string, error) {
				asked++
				return fmt.Sprint("token-", asked), nil
			}
		})
		r.fake.Script(sandbox.ResetAfter(), sandbox.Unavailable())
		r.expect(r.pay(), toldSuccess, 1)
		want, wantAsked := []string{"token-1", "token-1", "token-1"}, 1
		if r.profile.Name == "vellus" {
			want, wantAsked = []string{"token-1", "token-2", "token-3"}, 3
		}
		var sent []string
		for _, req := range r.fake.Requests() {
			sent = append(sent, req.Credential)
		}
		require.Equal(t, want, sent)
		require.Equal(t, wantAsked, asked)
	})
}

func TestCredentialErrorSendsNothingAndHidesNoEffect(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		errVault := errors.New("the vault is sealed")
		broken := r.with(func(c *saferetry.Config) {
			c.Credential = func(context.Context) (string, error) { return "", errVault }
		})
		require.ErrorIs(t, broken.pay().err, errVault)
		require.Zero(t, r.sent())

		r.loseAnswer()
		got := broken.pay()
		r.expect(got, toldPending, 1)
		require.ErrorIs(t, got.err, errVault)

		r.expect(r.pay(), toldSuccess, 1)
		r.expect(broken.pay(), toldSuccess, 1)
		require.Equal(t, 2, r.sent())
	})
}
