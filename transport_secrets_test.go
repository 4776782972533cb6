package saferetry_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore/sqlite"
	"github.com/saferetry/saferetry/sandbox"
)

// hush marks whatever must not be shown.
const hush = "hush9f3a"

func (r *rig) secretOrder(id, method string) *http.Request {
	req := r.request(id, method, r.path+"?token="+hush, `{"amount_brl":1,"card":"`+hush+`"}`)
	req.URL.User = url.UserPassword(hush, hush)
	req.Header.Set("Cookie", hush)
	return req
}

func TestErrorsLogsAndEventsHoldNoSecret(t *testing.T) {
	for _, fault := range []sandbox.Fault{
		sandbox.Pass(), sandbox.ResetAfter(), sandbox.RefuseDial(), sandbox.StallBody(),
		sandbox.DeclineAs(422, "", "bad card "+hush),
		problem(503, `{"title":"`+hush+`","detail":"`+hush+`"}`, "Set-Cookie", hush),
		page(302, "Location", "/next?token="+hush),
	} {
		subBubble(t, fault.String(), onXfin, func(t *testing.T, r *rig) {
			var shown bytes.Buffer
			r = r.with(token(hush), func(c *saferetry.Config) {
				c.Retry.MaxAttempts = 2
				c.Logger = slog.New(slog.NewTextHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug}))
				c.Hook = func(ctx context.Context, e saferetry.Event) context.Context {
					fmt.Fprintf(&shown, "%+v\n", e)
					return ctx
				}
				// An http.Client inside Base puts the whole URL into its errors.
				c.Base = tripFunc(func(req *http.Request) (*http.Response, error) {
					resp, err := r.fake.Transport().RoundTrip(req)
					if err != nil {
						err = &url.Error{Op: req.Method, URL: req.URL.String(), Err: err}
					}
					return resp, err
				})
			})
			r.always(fault)
			elsewhere := r.secretOrder(orderID, http.MethodPost)
			elsewhere.URL.Host = "other.invalid"
			badHeader := r.secretOrder(orderID, http.MethodPost)
			badHeader.Header.Set("Authorization", hush+"\n")
			for _, got := range []told{
				r.do(r.secretOrder(orderID, http.MethodPost)),
				r.do(r.secretOrder(orderID, http.MethodPut)),
				r.do(r.secretOrder("", http.MethodPost)),
				r.do(r.secretOrder("", http.MethodPut)),
				r.do(r.within(maxElapsed, r.secretOrder("", http.MethodGet))), // only its context bounds a streamed body
				r.with(token(hush + "\x00")).do(r.secretOrder("bad token", http.MethodPost)),
				r.with(token(hush + "2")).resume(orderID),
				r.do(elsewhere), r.do(badHeader), r.pay(),
			} {
				fmt.Fprintf(&shown, "%v %+v\n", got.err, got.err)
			}
			fmt.Fprintf(&shown, "%+v", r.stored().History)
			require.Contains(t, shown.String(), "operation="+orderID)
			require.NotContains(t, shown.String(), hush)
			require.Equal(t, hush, r.fake.Requests()[0].Credential)
		})
	}
}

func TestStoreIsNeverGivenACredential(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.fake.Script(sandbox.GatewayAfter(503, headerOf("Set-Cookie", hush, "X-Api-Key", hush, "Authorization", hush), ""))
		req := r.order(orderID, 100)
		req.URL.User = url.UserPassword(hush, hush)
		req.Header = headerOf("X-Api-Key", hush, "Cookie", hush, "X-Other-Secret", hush)
		r.expect(r.with(ownCredential, oneAttempt).through(&http.Client{}, req), toldPending, 1)
		stored := r.stored()
		require.NotContains(t, fmt.Sprintf("%+v %+v", stored, *stored.Response), hush)
	})
}

func TestStoredFilesHoldNoSecret(t *testing.T) {
	dir := t.TempDir()
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "keys.db"), "a secret of more than thirty-two bytes")
	require.NoError(t, err)
	defer store.Close()
	r := newRig(t, onXfin).with(token(hush), oneAttempt, func(c *saferetry.Config) { c.Store = store })
	r.fake.Script(sandbox.ResetAfter())
	r.expect(r.do(r.secretOrder(orderID, http.MethodPost)), toldPending, 1)
	got := r.resume(orderID)
	r.expect(got, toldSuccess, 1)
	require.Contains(t, got.body, hush)

	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	var all []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		all = append(all, data...)
	}
	require.True(t, bytes.Contains(all, []byte(orderID)), "the record is in these files")
	require.False(t, bytes.Contains(all, []byte(hush)))
}
