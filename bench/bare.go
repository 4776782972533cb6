package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"
)

const (
	route          = "/payments"
	token          = "bench-token"
	attemptTimeout = 15 * time.Second // saferetry's default
)

// request is the POST of every contender. saferetry passes no key, and adds the key
// and the credential itself.
func (c *child) request(ctx context.Context, key string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+route, bytes.NewReader(body))
	if err == nil {
		setHeaders(req.Header, key)
	}
	return req, err
}

func setHeaders(h http.Header, key string) {
	h.Set("Content-Type", "application/json")
	if key != "" {
		h.Set("Idempotency-Key", key)
		h.Set("Authorization", "Bearer "+token)
	}
}

// outcome is the provider's answer.
type outcome struct {
	Status int
	Body   string
}

func (c *child) post(ctx context.Context, client *http.Client, key string, body []byte) (outcome, error) {
	req, err := c.request(ctx, key, body)
	if err != nil {
		return outcome{}, err
	}
	return accept(client.Do(req))
}

// accept reads an answer, which must be the server's whole success.
func accept(resp *http.Response, err error) (outcome, error) {
	if err != nil {
		return outcome{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && (resp.StatusCode/100 != 2 || string(body) != answer) {
		err = fmt.Errorf("unexpected answer: %d %s", resp.StatusCode, body)
	}
	return outcome{resp.StatusCode, string(body)}, err
}

// client is for contenders that bring no HTTP client of their own.
func (c *child) client() *http.Client {
	return &http.Client{Transport: c.base, Timeout: attemptTimeout}
}

// poster sends each operation under a new key, and stores nothing.
func (c *child) poster(client *http.Client) contender {
	return contender{call: func(ctx context.Context, _ string) error {
		_, err := c.post(ctx, client, uuid.NewString(), c.body)
		return err
	}}
}

func (c *child) getter(client *http.Client) contender {
	return contender{call: func(ctx context.Context, _ string) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+route, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token)
		_, err = accept(client.Do(req))
		return err
	}}
}

// bare is net/http with a timeout: no retry and no store.
func (c *child) bare(context.Context) (contender, error) { return c.poster(c.client()), nil }

func (c *child) bareRead(context.Context) (contender, error) { return c.getter(c.client()), nil }
