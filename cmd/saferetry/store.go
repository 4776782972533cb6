package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saferetry/saferetry/internal/pgurl"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/postgres"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

const (
	envStore       = "SAFERETRY_STORE"
	envSecret      = "SAFERETRY_SECRET"
	envOlderSecret = "SAFERETRY_OLDER_SECRET"

	connectTimeout = 10 * time.Second
)

// store is what the SQLite and PostgreSQL stores have in common.
type store interface {
	keystore.Catalog
	Summary(ctx context.Context, id string) (keystore.Summary, error)
	Undelivered(ctx context.Context, cutoff time.Time) (count int, oldest keystore.Summary, err error)
	Reseal(ctx context.Context, progress func(keystore.ResealResult)) (keystore.ResealResult, error)
	Close() error
}

// access says what a subcommand needs of the store.
type access bool

const (
	readableOnly access = false // the fields that need no secret
	sealedToo    access = true
)

func haveSecret() bool { return strings.TrimSpace(os.Getenv(envSecret)) != "" }

// secrets returns the current secret and then the older ones. Each has a variable
// to itself, since a secret may hold any separator.
func secrets() ([]string, error) {
	if !haveSecret() {
		return nil, fail(exitUsage, "set %s to the secret that the application opens the store with", envSecret)
	}
	var all []string
	for _, entry := range append([]string{envSecret + "=" + os.Getenv(envSecret)}, os.Environ()...) {
		name, value, _ := strings.Cut(entry, "=")
		if len(all) > 0 && !strings.HasPrefix(name, envOlderSecret) || strings.TrimSpace(value) == "" {
			continue
		}
		if _, err := keystore.NewCodec(value); err != nil {
			return nil, fail(exitUsage, "%s: %w", name, err)
		}
		all = append(all, value)
	}
	return all, nil
}

var (
	urlScheme  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+:]+:/+`)
	keywordDSN = regexp.MustCompile(`(?:^|\s)(?:host|hostaddr|dbname|user|password)\s*=`)
)

// open opens a store that exists, and never creates one. No message quotes a URL.
func (a *app) open(ctx context.Context, need access) (s store, err error) {
	var keys []string
	if need == sealedToo {
		if keys, err = secrets(); err != nil {
			return nil, err
		}
	}
	where := cmp.Or(a.storeFlag, os.Getenv(envStore))
	trimmed := strings.TrimSpace(where)
	switch scheme := urlScheme.FindString(trimmed); {
	case trimmed == "":
		return nil, fail(exitUsage, "name the store with --store or %s: an SQLite file, or a postgres:// URL", envStore)
	case strings.EqualFold(scheme, "postgres://"), strings.EqualFold(scheme, "postgresql://"):
		s, err = openPostgres(ctx, "postgres://"+trimmed[len(scheme):], a.storeFlag != "", keys)
	case scheme != "", keywordDSN.MatchString(trimmed):
		return nil, fail(exitUsage, "the store must be the plain path of an SQLite file, or a URL that starts with postgres://")
	default:
		s, err = sqlite.OpenExisting(ctx, where, keys...)
	}
	if errors.Is(err, keystore.ErrWrongSecret) {
		return nil, fmt.Errorf("%w (check %s and %s)", err, envSecret, envOlderSecret)
	}
	return s, err
}

func openPostgres(ctx context.Context, address string, fromFlag bool, keys []string) (store, error) {
	if fromFlag && mayHoldPassword(address) {
		return nil, fail(exitUsage, "the URL in --store holds a password, which other users and the shell's history can see: "+
			"put the URL in %s, or the password in PGPASSWORD or ~/.pgpass", envStore)
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil { // its text quotes the URL
		return nil, fail(exitUsage, "the PostgreSQL URL is not valid: check its port and parameters, and percent-encode any symbol in its password")
	}
	if err := pgurl.Check(&config.ConnConfig.Config); err != nil {
		return nil, fail(exitUsage, "%v", err)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s, err := postgres.OpenExisting(ctx, pool, keys...)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return pooledStore{s, pool}, nil
}

// mayHoldPassword reads the text itself, since a password with a symbol in it, or
// a list of hosts, can defeat a URL parser.
func mayHoldPassword(address string) bool {
	rest := strings.TrimPrefix(address, "postgres://")
	if user, _, found := strings.Cut(rest, "@"); found && strings.Contains(user, ":") && !strings.Contains(user, "?user=") && !strings.Contains(user, "&user=") {
		return true
	}
	_, query, _ := strings.Cut(rest, "?")
	values, _ := url.ParseQuery(query)
	return values.Has("password") || values.Has("sslpassword")
}

// pooledStore owns its pool.
type pooledStore struct {
	*postgres.Store
	pool *pgxpool.Pool
}

func (s pooledStore) Close() error {
	defer s.pool.Close()
	return s.Store.Close()
}
