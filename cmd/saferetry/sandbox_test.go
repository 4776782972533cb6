package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s *site) serveSandbox(args ...string) (p *process, urls map[string]string) {
	p = s.start(nil, "saferetry", append([]string{"sandbox", "--port", "0", "--json"}, args...)...).await("Ctrl-C").await("}\n")
	p.decode(&urls)
	return p, urls
}

func fetch(method, url, body string) string {
	req := must(http.NewRequest(method, url, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer operator")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

// TestDrill follows the drill in docs/runbook.md.
func TestDrill(t *testing.T) {
	onBothStores(t, func(s *site) {
		fakes, urls := s.serveSandbox("--fault", "vellus=crash-after", "--fault", "Pega Vez=unknown-result", "--fault", "vellus=decline", "--write-only-tokens")
		shop := s.with("SHOP_DB="+s.where, "VELLUS_URL="+urls["vellus"], "PEGAVEZ_URL="+urls["pegavez"], "VELLUS_TOKEN=shop", "PEGAVEZ_TOKEN=shop").
			start(nil, "shop", "-listen", "127.0.0.1:0").await("Try:")
		orders := regexp.MustCompile(`http://\S+`).FindString(shop.out.String()) + "/orders/"
		becomes := func(order, status string) {
			require.Eventually(s, func() bool { return strings.Contains(fetch("GET", orders+order, ""), `"status":"`+status+`"`) }, patience, poll, "order %s: %s", order, &shop.err)
		}
		fetch("PUT", orders+"42", `{"customer": "maria", "amount": 1590}`)
		fetch("PUT", orders+"43", `{"customer": "maria", "startsAt": "2030-01-31T10:00:00Z"}`)
		fetch("PUT", orders+"44", `{"customer": "maria", "amount": 100}`)
		becomes("42", "unknown")
		becomes("43", "unknown")
		becomes("44", "failed")

		s.run(exitAttention, "status").says("2 unknown")
		s.run(exitOK, "list", "--state", "unknown").says("vellus unknown order-42", "pegavez unknown order-43")
		s.run(exitOK, "show", "order-42").says("500", "Ask Vellus support")
		fakes.await(s.record("order-42").Key)
		s.asked("resolve", "order-42", "--happened", "--note", "support found it")("yes").exits(exitOK)
		becomes("42", "paid")

		s.run(exitOK, "show", "order-43", "--bodies").says("idempotency_unknown_result", "list that day's appointments", "2030-01-31")
		require.Contains(s, fetch("GET", urls["pegavez"]+"/api/salons/salao-da-ana/appointments?date=2030-01-31", ""), "order-43")
		s.asked("resolve", "order-43", "--happened", "--note", "in the day's list")("yes").exits(exitOK)
		becomes("43", "booked")
		s.run(exitOK, "status")

		require.NoError(s, fakes.cmd.Process.Signal(os.Interrupt))
		assert.Equal(s, 2, strings.Count(fakes.exits(exitOK).out.String(), "resource_id"), "one effect for each order")
	})
}

func TestSandboxFaultsFollowTheSeed(t *testing.T) {
	s := &site{T: t}
	struck := func(args ...string) (pattern string) {
		_, urls := s.serveSandbox(args...)
		require.True(t, strings.HasPrefix(urls["xfin"], "http://127.0.0.1:"))
		for range 6 {
			pattern += fmt.Sprint(answered(t, urls["xfin"]), " ")
		}
		return pattern
	}
	assert.Equal(t, strings.Repeat("401 ", 6), struck())
	first := struck("--fault-rate", "0.5", "--seed", "4")
	assert.NotEqual(t, strings.Repeat("401 ", 6), first)
	assert.Equal(t, first, struck("--fault-rate", "0.5", "--seed", "4"))
}

// answered returns the status of a whole answer to a write with no credential, or 0.
func answered(t *testing.T, url string) int {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Post(url+"/v1/payouts", "application/json", strings.NewReader("{}"))
	if err != nil {
		require.False(t, os.IsTimeout(err), "this seed must not stall")
		return 0
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode == http.StatusUnauthorized && !json.Valid(body) {
		return 0
	}
	return resp.StatusCode
}

func TestSandboxRefusesBadSettings(t *testing.T) {
	s := &site{T: t}
	for args, says := range map[string]string{
		"--fault-rate 30": "0.3", "--fault vellus": "no such fault", "--fault acme=decline": "vellus, xfin or pegavez",
		"--fault xfin=unknown-result": "only pegavez", "--port 65535": "room",
	} {
		s.run(exitUsage, strings.Fields("sandbox "+args)...).says(says)
	}
	_, urls := s.serveSandbox()
	s.run(exitFault, "sandbox", "--port", strings.TrimPrefix(urls["vellus"], "http://127.0.0.1:")).says("another --port")
}
