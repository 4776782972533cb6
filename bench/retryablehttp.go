package main

import (
	"context"
	"net/http"

	"github.com/google/uuid"
	"github.com/hashicorp/go-retryablehttp"
)

// retryablehttp uses the library's own request type, which does not copy the body,
// and its default waits of 1 to 30 s.
func (c *child) retryablehttp(context.Context) (contender, error) {
	client := retryablehttp.NewClient()
	client.HTTPClient, client.Logger = c.client(), nil
	client.RetryMax = 10 // about 3 min; the default of 4 gives up after 15 s
	return contender{call: func(ctx context.Context, _ string) error {
		req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.URL+route, c.body)
		if err != nil {
			return err
		}
		setHeaders(req.Header, uuid.NewString())
		_, err = accept(client.Do(req))
		return err
	}}, nil
}
