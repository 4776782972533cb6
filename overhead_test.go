package saferetry_test

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// instantProvider answers 201 with no network.
type instantProvider struct{}

func (instantProvider) RoundTrip(*http.Request) (*http.Response, error) {
	const body = `{"id":"pay_1","status":"approved"}`
	return &http.Response{
		StatusCode: http.StatusCreated, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// BenchmarkOverhead is the transport's own cost for a new operation. The bench
// module has the comparisons over real sockets and stores.
func BenchmarkOverhead(b *testing.B) {
	transport, err := saferetry.NewTransport(provider.Vellus(), saferetry.Config{
		BaseURL: "https://provider.invalid", Store: keystore.NewMemory(), Credential: saferetry.Static("token"), Base: instantProvider{},
	})
	require.NoError(b, err)
	body := bytes.Repeat([]byte("x"), 400)
	req, err := http.NewRequest(http.MethodPost, "https://provider.invalid/v2/payment", bytes.NewReader(body))
	require.NoError(b, err)
	req.Header.Set("Content-Type", "application/json")
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		req.Body = io.NopCloser(bytes.NewReader(body))
		resp, err := transport.RoundTrip(req.WithContext(saferetry.WithOperation(b.Context(), strconv.Itoa(i))))
		if err != nil {
			b.Fatal(err)
		}
		resp.Body.Close()
	}
}
