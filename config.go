package saferetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/saferetry/saferetry/keystore"
)

// KeyStore keeps each operation's key, request and outcome.
type KeyStore = keystore.Store

// Config sets up a [Transport] or a typed client. Only BaseURL and Store are required.
type Config struct {
	// BaseURL is the provider's address, with or without a path. There is no
	// default, so that nothing reaches real money by accident.
	BaseURL string

	// Store keeps the operations. Use keystore/sqlite or keystore/postgres;
	// keystore.NewMemory forgets everything at a restart.
	Store KeyStore

	// Credential returns the token or API key; see [Static]. Nil means that each
	// request carries its own header. Do not add credentials in Base: a change of
	// credential there cannot be seen, and can cause a duplicate.
	Credential func(context.Context) (string, error)

	// Account names the tenant where one store serves several credentials. It is
	// part of a request's identity, and must not change while operations are open.
	Account string

	// Base sends each attempt, and must not retry or follow redirects. Nil means
	// [http.DefaultTransport], looked up on each call.
	Base http.RoundTripper

	// Retry bounds attempts and waits, and Recovery sets up [Transport.Recover].
	Retry    RetryPolicy
	Recovery RecoveryPolicy

	// Reconciler, if set, is asked about each Unknown operation.
	Reconciler Reconciler

	// Logger receives each operation's story. Nil means silent.
	Logger *slog.Logger
	// Hook, if set, receives every [Event].
	Hook Hook

	// Routes, if set, replaces the profile's keyed routes.
	Routes []string

	// MaxRequestBytes is the largest body that is sent, and MaxResponseBytes the
	// point at which a stored or decoded answer is cut off. Zero means 10 MiB.
	MaxRequestBytes, MaxResponseBytes int64

	// AllowPlainHTTP lets credentials go over http to a host other than loopback.
	AllowPlainHTTP bool
}

// Static returns a [Config.Credential] that always gives s.
func Static(s string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return s, nil }
}

const (
	defaultBodyLimit = 10 << 20
	maxBodyLimit     = 256 << 20 // a record holds two bodies, and SQL stores end at 1 GB
)

// checked returns c with its defaults filled in.
func (c Config) checked() (Config, error) {
	if c.Store == nil {
		return c, errors.New("set Config.Store: open one with keystore/sqlite or keystore/postgres")
	}
	if _, inTx := c.Store.(interface{ Uncommitted() }); inTx {
		return c, errors.New("a transaction's view is only for Prepare, since a rollback would forget a key that was sent: set Config.Store to the store itself")
	}
	for _, limit := range []*int64{&c.MaxRequestBytes, &c.MaxResponseBytes} {
		if *limit = cmp.Or(*limit, defaultBodyLimit); *limit < 0 || *limit > maxBodyLimit {
			return c, fmt.Errorf("the body limits in Config must lie between 0 and %d bytes", maxBodyLimit)
		}
	}
	c.Hook = withLog(c.Hook, c.Logger)
	return c, errors.Join(c.Retry.fill(), c.Recovery.fill())
}
