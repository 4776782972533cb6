package interop

import (
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// fiberProfile describes the middleware's defaults, which are not the IETF draft's.
func fiberProfile() provider.Profile {
	p := provider.Generic(idempotency.ConfigDefault.Lifetime, "POST /orders/{mode}") // 30 minutes
	p.KeyHeader = "X-Idempotency-Key"
	p.KeyRule = provider.KeyRule{Min: 36, Max: 36} // another length gets a 500
	p.Classify = func(a provider.Answer) provider.Verdict {
		if a.Status == http.StatusInternalServerError {
			return provider.CannotTell // a handler's error is not stored, so a resend would run it again
		}
		return provider.Undecided
	}
	return p
}

type fiberShop struct {
	url              string
	requests, orders atomic.Int32
	lose             atomic.Int32 // answers still to be dropped
}

func (s *fiberShop) Counts() (requests, effects int) {
	return int(s.requests.Load()), int(s.orders.Load())
}

func newFiberShop(t *testing.T, lose int32) *fiberShop {
	s := &fiberShop{}
	s.lose.Store(lose)
	app := fiber.New()
	app.Use(func(c fiber.Ctx) error {
		s.requests.Add(1)
		err := c.Next()
		if s.lose.Add(-1) >= 0 {
			c.RequestCtx().HijackSetNoResponse(true)
			c.RequestCtx().Hijack(func(net.Conn) {})
		}
		return err
	}, idempotency.New())
	app.Post("/orders/ok", func(c fiber.Ctx) error {
		return c.Status(http.StatusCreated).JSON(fiber.Map{"id": s.orders.Add(1)})
	})
	app.Post("/orders/declined", func(c fiber.Ctx) error {
		return c.Status(http.StatusPaymentRequired).JSON(fiber.Map{"error": "no funds"})
	})
	app.Post("/orders/crash", func(fiber.Ctx) error {
		s.orders.Add(1)
		return errors.New("the receipt could not be sent")
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = app.Listener(listener, fiber.ListenConfig{DisableStartupMessage: true}) })
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	s.url = "http://" + listener.Addr().String()
	return s
}

func TestFiberReplaysALostAnswer(t *testing.T) {
	shop := newFiberShop(t, 2)
	transport := newTransport(t, fiberProfile(), shop.url)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			a, err := post(named(t), transport, shop.url+"/orders/ok", "{}")
			assert.NoError(t, err)
			assert.JSONEq(t, `{"id":1}`, a.body)
		})
	}
	callers.Wait()
	requireCounts(t, shop, 3, 1)
}

// The middleware ignores the body, so only saferetry's fingerprint can notice.
func TestFiberChangedRequestIsRefusedLocally(t *testing.T) {
	shop := newFiberShop(t, 0)
	transport := newTransport(t, fiberProfile(), shop.url)
	_, err := post(named(t), transport, shop.url+"/orders/ok", `{"amount":1}`)
	require.NoError(t, err)
	_, err = post(named(t), transport, shop.url+"/orders/ok", `{"amount":2}`)
	require.ErrorIs(t, err, saferetry.ErrMismatch)
	requireCounts(t, shop, 1, 1)
}

func TestFiberKeyOfAnotherLengthIsNotSent(t *testing.T) {
	shop := newFiberShop(t, 0)
	_, err := post(named(t), newTransport(t, fiberProfile(), shop.url), shop.url+"/orders/ok", "{}", "X-Idempotency-Key", "order-42")
	require.ErrorIs(t, err, saferetry.ErrInvalid)
	requireCounts(t, shop, 0, 0)
}

func TestFiberDecline(t *testing.T) {
	shop := newFiberShop(t, 0)
	a, err := post(named(t), newTransport(t, fiberProfile(), shop.url), shop.url+"/orders/declined", "{}")
	require.NoError(t, err)
	require.Equal(t, http.StatusPaymentRequired, a.status)
	require.Equal(t, keystore.Failed, a.State)
}

// The middleware marks no replay, so the decline could be a gateway's.
func TestFiberDeclineAfterALostAnswerStaysPending(t *testing.T) {
	shop := newFiberShop(t, 1)
	_, err := post(named(t), newTransport(t, fiberProfile(), shop.url), shop.url+"/orders/declined", "{}")
	require.ErrorIs(t, err, saferetry.ErrPending)
}

func TestFiberHandlerErrorIsNotResent(t *testing.T) {
	shop := newFiberShop(t, 0)
	transport := newTransport(t, fiberProfile(), shop.url)
	for range 2 {
		_, err := post(named(t), transport, shop.url+"/orders/crash", "{}")
		require.ErrorIs(t, err, saferetry.ErrUnknown)
	}
	requireCounts(t, shop, 1, 1)
}

// These are the limits that docs/other-apis.md states: the key protects only where
// the server reads it and stores the result.
func TestFiberRunsTwiceWhereItDoesNotKeepTheKey(t *testing.T) {
	wrongHeader := fiberProfile()
	wrongHeader.KeyHeader = ""
	for name, c := range map[string]struct {
		profile provider.Profile
		path    string
	}{
		"the key is in another header":     {wrongHeader, "/orders/ok"},
		"a handler's error answer is lost": {fiberProfile(), "/orders/crash"},
	} {
		t.Run(name, func(t *testing.T) {
			shop := newFiberShop(t, 1)
			_, _ = post(named(t), newTransport(t, c.profile, shop.url), shop.url+c.path, "{}")
			requireCounts(t, shop, 2, 2)
		})
	}
}
