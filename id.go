package saferetry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// MaxIDLength is the longest operation ID, in bytes.
const MaxIDLength = 255

type operationKey struct{}

// WithOperation names the operation that a write made with the returned context
// carries out. One ID names one request across the whole store, and is compared
// byte for byte: build it from your own records, as in "order-42/refund/1".
//
// A write that cannot be protected, because its route takes no key or its host is
// not the provider's, is refused. Reads ignore the ID.
func WithOperation(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, operationKey{}, &id)
}

func operationFrom(ctx context.Context) (id string, named bool) {
	if p, _ := ctx.Value(operationKey{}).(*string); p != nil {
		return *p, true
	}
	return "", false
}

// withoutOperation is for callbacks, whose own requests are not the operation.
func withoutOperation(ctx context.Context) context.Context {
	if _, named := operationFrom(ctx); named {
		return context.WithValue(ctx, operationKey{}, (*string)(nil))
	}
	return ctx
}

func checkID(id string) error {
	switch {
	case strings.TrimSpace(id) == "":
		return errors.New(`the operation ID is empty: name the operation, as in "order-42/charge"`)
	case len(id) > MaxIDLength:
		return fmt.Errorf("the operation ID has %d bytes, and the limit is %d", len(id), MaxIDLength)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("the operation ID %q holds a control character or is not UTF-8", id)
	case strings.TrimSpace(id) != id:
		return fmt.Errorf("the operation ID %q starts or ends with a space, which would make it another operation", id)
	}
	return nil
}

// idForKey names the operation of a request that has a key and no ID.
func idForKey(provider, account, key string) string {
	id := url.QueryEscape(provider) + ":" + url.QueryEscape(account) + ":" + key
	if len(id) > MaxIDLength {
		return fmt.Sprintf("%s:%x", provider, sha256.Sum256([]byte(id)))
	}
	return id
}

// newKey reads crypto/rand itself, since an app can replace uuid's own source.
func newKey() (string, error) {
	key, err := uuid.NewRandomFromReader(rand.Reader)
	if err != nil {
		return "", fmt.Errorf("make a key: %w", err)
	}
	return key.String(), nil
}
