package saferetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/saferetry/saferetry/keystore"
)

// readRequestBody gives up on a stream that stalls. Closing the body, as the caller
// then does, ends the read.
func (t *Transport) readRequestBody(req *http.Request) (data []byte, over bool, err error) {
	body, size, limit := req.Body, req.ContentLength, t.config.MaxRequestBytes
	if body == nil || body == http.NoBody || req.GetBody != nil { // net/http sets GetBody for bytes in memory
		return readBody(body, size, limit)
	}
	type result struct {
		data []byte
		over bool
		err  error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() { done <- r }()
		defer recoverAs(&r.err)
		r.data, r.over, r.err = readBody(body, size, limit)
	}()
	ctx, cancel := context.WithDeadline(req.Context(), newBudget(req.Context(), t.config.Retry, now()).end)
	defer cancel()
	select {
	case r := <-done:
		return r.data, r.over, r.err
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
}

func (t *Transport) errTooLarge() error {
	return fmt.Errorf("the request body is over the limit of %d bytes (Config.MaxRequestBytes)", t.config.MaxRequestBytes)
}

// readBody reads up to limit bytes, and says whether there were more. Unlike
// io.ReadAll it allocates a known size once, so a large body is held only once.
func readBody(body io.Reader, size, limit int64) (data []byte, over bool, err error) {
	if body == nil || body == http.NoBody {
		return nil, false, nil
	}
	if size <= 0 {
		size = bytes.MinRead
	}
	data = make([]byte, 0, min(size, limit)+1)
	for err == nil && int64(len(data)) <= limit {
		var n int
		data = slices.Grow(data, 1)
		n, err = body.Read(data[len(data):min(int64(cap(data)), limit+1)])
		data = data[:len(data)+n]
	}
	if err == io.EOF { // a wrapped EOF is a fault, not the end
		err = nil
	}
	return data[:min(int64(len(data)), limit)], int64(len(data)) > limit, err
}

// readResponse reads and closes the body, and returns what may be stored.
func (t *Transport) readResponse(raw *http.Response) (*keystore.Response, error) {
	defer raw.Body.Close()
	body, over, err := readBody(raw.Body, raw.ContentLength, t.config.MaxResponseBytes)
	if err != nil {
		return nil, fmt.Errorf("the answer, status %d, was cut short: %w", raw.StatusCode, err)
	}
	header := raw.Header
	for _, secret := range [...]string{"Set-Cookie", "Authorization", t.profile.CredentialHeader} {
		if header[secret] != nil {
			header = header.Clone()
			delete(header, secret)
		}
	}
	return &keystore.Response{StatusCode: raw.StatusCode, Header: header, Body: body, Truncated: over}, nil
}

// streamedBody keeps its attempt's context alive until it is closed.
type streamedBody struct {
	io.ReadCloser
	cancel func()
}

func (b *streamedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// storedBody ends with ErrTruncated where it was cut, so that a part never passes for the whole.
type storedBody struct {
	data      bytes.Reader
	truncated bool
}

func (b *storedBody) Read(p []byte) (int, error) {
	n, err := b.data.Read(p)
	if b.truncated && errors.Is(err, io.EOF) {
		err = ErrTruncated
	}
	return n, err
}

func (*storedBody) Close() error { return nil }
