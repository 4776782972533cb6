package main

import (
	"context"
	"net/http"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/postgres"
	"github.com/saferetry/saferetry/keystore/sqlite"
	"github.com/saferetry/saferetry/provider"
)

// secret seals nothing but throw-away records.
const secret = "bench-bench-bench-bench-bench-bench"

var profile = provider.Generic(24*time.Hour, "POST "+route)

func (c *child) openStore(ctx context.Context) (keystore.Catalog, error) {
	switch c.Store {
	case onSQLite:
		return sqlite.Open(ctx, c.Place.Address, secret)
	case onPostgres:
		pool, err := c.connect(ctx)
		if err != nil {
			return nil, err
		}
		return postgres.Open(ctx, pool, secret)
	}
	return keystore.NewMemory(), nil
}

// config has default settings, apart from the Base that every contender shares.
func (c *child) config(ctx context.Context) (config saferetry.Config, err error) {
	if c.catalog == nil {
		c.catalog, err = c.openStore(ctx)
	}
	config = saferetry.Config{BaseURL: c.URL, Store: c.catalog, Credential: saferetry.Static(token)}
	if c.Variant != defaultBase {
		config.Base = c.base
	}
	return config, err
}

func (c *child) transport(ctx context.Context) (*saferetry.Transport, error) {
	config, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	return saferetry.NewTransport(profile, config)
}

// through makes named operations with an http.Client.
func (c *child) through(t *saferetry.Transport) contender {
	client := &http.Client{Transport: t}
	return contender{
		call: func(ctx context.Context, id string) error {
			_, err := c.post(saferetry.WithOperation(ctx, id), client, "", c.body)
			return err
		},
		stored: c.count(keystore.Succeeded),
	}
}

func (c *child) saferetry(ctx context.Context) (contender, error) {
	t, err := c.transport(ctx)
	return c.through(t), err
}

func (c *child) count(state keystore.State) func(context.Context) (int64, error) {
	return func(ctx context.Context) (n int64, err error) {
		tallies, err := c.catalog.Count(ctx, state)
		for _, t := range tallies {
			n += t.Count
		}
		return n, err
	}
}
