package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asShop is the variable that makes the test binary stand in for the program.
const asShop = "SHOP_TEST_PROCESS"

func TestMain(m *testing.M) {
	if os.Getenv(asShop) == "" {
		os.Exit(m.Run())
	}
	go func() { // do not outlive the test
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	main()
}

// address reads a starting shop's URL from its output.
func address(stdout io.Reader) (string, error) {
	line, err := bufio.NewReader(stdout).ReadString('\n')
	return strings.TrimSpace(strings.TrimPrefix(line, "Listening on ")), err
}

// ask makes a request of a shop. The order is set if the answer is one.
func ask(ctx context.Context, method, url, body string) (status int, o order, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, o, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, o, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		err = json.NewDecoder(resp.Body).Decode(&o)
	}
	return resp.StatusCode, o, err
}

func TestRunsWithNoSettings(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := run(ctx, []string{"-listen", "127.0.0.1:0"}, func(string) string { return "" }, stdout, io.Discard)
		stdout.CloseWithError(err)
		ended <- err
	}()
	url, err := address(output)
	require.NoError(t, err)
	for status, body := range map[string]string{paid: payment, booked: booking} {
		_, o, err := ask(ctx, http.MethodPut, url+"/orders/"+status, body)
		require.NoError(t, err)
		assert.Equal(t, status, o.Status)
	}
	stop()
	require.NoError(t, <-ended)
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestSettings(t *testing.T) {
	read := func(args string, env map[string]string, usage io.Writer) (settings, error) {
		return readSettings(strings.Fields(args), func(name string) string { return env[name] }, usage)
	}
	const urls = "-vellus https://sandbox.invalid -pegavez https://sandbox.invalid"
	for args, cause := range map[string]string{
		"-db shop.db": "SAFERETRY_SECRET", "-vellus https://sandbox.invalid": "both", urls: "VELLUS_TOKEN", "-timeout 0": "-timeout", "serve": "not a flag",
	} {
		_, err := read(args, nil, io.Discard)
		assert.ErrorContains(t, err, cause)
	}
	_, err := read(urls, map[string]string{"VELLUS_TOKEN": "v", "PEGAVEZ_TOKEN": "p"}, io.Discard)
	assert.ErrorContains(t, err, "SAFERETRY_SECRET")

	env := map[string]string{"SAFERETRY_SECRET": testSecret, "SHOP_DB": "postgres://shop:hunter2@db.invalid", "SHOP_LISTEN": "127.0.0.1:1"}
	s, err := read("-listen 127.0.0.1:2", env, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:2", s.listen)
	assert.Equal(t, env["SHOP_DB"], s.database)

	var usage strings.Builder
	_, err = read("-h", env, &usage)
	assert.ErrorIs(t, err, flag.ErrHelp)
	assert.Contains(t, usage.String(), "SHOP_DB")
	assert.NotContains(t, usage.String(), "hunter2")
}
