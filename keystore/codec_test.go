package keystore_test

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

const (
	secret    = "test-secret-0123456789abcdefghijklmnop"
	newSecret = "next-secret-0123456789abcdefghijklmnop"
)

func newCodec(t testing.TB, secret string, older ...string) *keystore.Codec {
	codec, err := keystore.NewCodec(secret, older...)
	require.NoError(t, err)
	return codec
}

// The sample must set every field, so a field that the format lacks comes back changed.
func TestEveryFieldIsInTheFormat(t *testing.T) {
	r := storetest.Sample("order")
	r.Purged = true
	var requireSet func(path string, v reflect.Value)
	requireSet = func(path string, v reflect.Value) {
		require.False(t, v.IsZero(), "storetest.Sample leaves %s unset", path)
		switch {
		case v.Kind() == reflect.Pointer:
			requireSet(path, v.Elem())
		case v.Kind() == reflect.Slice:
			requireSet(path+"[0]", v.Index(0))
		case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for i := range v.NumField() {
				requireSet(path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		}
	}
	requireSet("Record", reflect.ValueOf(r))

	codec := newCodec(t, secret)
	appended, ok := bytes.CutPrefix(codec.AppendSeal([]byte("kept"), &r), []byte("kept"))
	require.True(t, ok)
	_, err := codec.Open(r.ID, appended)
	require.NoError(t, err)
	got, err := codec.Open(r.ID, codec.Seal(r))
	require.NoError(t, err)
	require.Equal(t, r, got)
}

func TestExtremeTimesKeepTheirSide(t *testing.T) {
	codec, today := newCodec(t, secret), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, year := range []int{2, 1600, 1677, 1970, 2262, 2263, 9999} {
		want := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		got, err := codec.Open("", codec.Seal(keystore.Record{NotBefore: want}))
		require.NoError(t, err)
		require.False(t, got.NotBefore.IsZero(), year)
		require.Equal(t, want.After(today), got.NotBefore.After(today), year)
	}
}

func TestSecrets(t *testing.T) {
	_, err := keystore.NewCodec("short" + strings.Repeat(" ", 40))
	require.ErrorContains(t, err, "too short")
	_, err = keystore.NewCodec(secret, newSecret, "")
	require.ErrorContains(t, err, "older secret 2")

	r, old, both := storetest.Sample("order"), newCodec(t, secret), newCodec(t, newSecret, " "+secret+"\r\n")
	got, err := both.Open(r.ID, old.Seal(r))
	require.NoError(t, err)
	require.Equal(t, r, got)
	_, err = old.Open(r.ID, both.Seal(r))
	require.ErrorIs(t, err, keystore.ErrWrongSecret)
	require.True(t, bytes.HasPrefix(both.Seal(r), both.Labels()[0]))
	require.Equal(t, old.Labels()[0], both.Labels()[1])
}

func TestSealHidesAndBinds(t *testing.T) {
	codec, r := newCodec(t, secret), storetest.Sample("order")
	sealed := codec.Seal(r)
	require.NotContains(t, string(sealed), "4111111111111111")
	require.NotEqual(t, codec.Seal(keystore.Record{}), codec.Seal(keystore.Record{}), "each sealing has its own nonce")
	_, err := codec.Open("another order", sealed)
	require.ErrorIs(t, err, keystore.ErrDamaged)

	for i := range sealed {
		want, changed := keystore.ErrDamaged, bytes.Clone(sealed)
		if i == 0 {
			want = keystore.ErrNewerFormat
		} else if i < len(codec.Labels()[0]) {
			want = keystore.ErrWrongSecret
		}
		changed[i] ^= 0x40
		_, err = codec.Open(r.ID, changed)
		require.ErrorIs(t, err, want, "byte %d changed", i)
		_, err = codec.Open(r.ID, sealed[:i])
		require.ErrorIs(t, err, keystore.ErrDamaged, "cut at %d", i)
	}
}

func FuzzOpen(f *testing.F) {
	codec, r := newCodec(f, secret), storetest.Sample("order")
	f.Add(codec.Seal(r))
	f.Add(codec.Labels()[0])
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if got, err := codec.Open(r.ID, sealed); err == nil {
			require.Equal(t, r, got)
		} else {
			require.True(t, errors.Is(err, keystore.ErrDamaged) || errors.Is(err, keystore.ErrWrongSecret) ||
				errors.Is(err, keystore.ErrNewerFormat), err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	sample := storetest.Sample("order")
	f.Add(keystore.Encode(nil, &sample))
	f.Add(keystore.Encode(nil, &keystore.Record{}))
	f.Add([]byte{0xfe, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := keystore.Decode("order", data)
		if err != nil {
			require.ErrorIs(t, err, keystore.ErrDamaged)
			return
		}
		again, err := keystore.Decode("order", keystore.Encode(nil, &r))
		require.NoError(t, err)
		third, err := keystore.Decode("order", keystore.Encode(nil, &again))
		require.NoError(t, err)
		require.Equal(t, again, third) // the first writing may clamp a time
	})
}
