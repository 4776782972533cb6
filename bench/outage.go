package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	outageCalls = 200

	sentDuring = "sent during it"
	succeeded  = "succeeded"
	lastAfter  = "s to the last success"
)

// outages runs its contenders side by side, each in a process with a server of its
// own, since they mostly sleep.
func (b *bench) outages(ctx context.Context) error {
	var names []string
	var trials []trial
	for _, kind := range []string{"503", "refused"} {
		for _, who := range [][2]string{
			{"saferetry", "saferetry, default settings"},
			{"retryablehttp", "go-retryablehttp, 10 retries"},
			{"failsafe", "failsafe-go, backoff from 250 ms to 15 s"},
			{"breaker", "failsafe-go, with a circuit breaker"},
		} {
			name, t := kind+": "+who[1], trial{Task: "outage", Variant: who[0] + "/" + kind}
			if b.rows.MatchString(name) && b.only.MatchString(t.String()) {
				names, trials = append(names, name), append(trials, t)
			}
		}
	}
	all := results{}
	for range b.plan(1, 0).rounds {
		round := make([]figures, len(trials))
		group, ctx := errgroup.WithContext(ctx)
		for i, t := range trials {
			group.Go(func() (err error) {
				// Staggered, so that their bursts do not meet.
				time.Sleep(time.Duration(i) * b.outage / 50)
				round[i], err = b.spawn(ctx, t, b.outage)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, t := range trials {
			all[t] = append(all[t], round[i])
		}
	}
	var rows [][]string
	for i, t := range trials {
		sent, done, last, target := all.of(t, sentDuring), all.of(t, succeeded), all.of(t, lastAfter), ""
		if strings.HasPrefix(t.Variant, "saferetry") {
			target = verdict(sent, "at most 300 requests, all done within 3 s", func(sent float64) bool {
				return sent <= 300 && slices.Min(done) == outageCalls && last.median() <= 3
			})
		}
		rows = append(rows, []string{names[i], sent.String(), done.String(), last.String(), target})
	}
	b.table("An outage", fmt.Sprintf("%d calls start together as an outage of %v begins. The server answers 503 with no Retry-After, or refuses connections; a refused attempt counts as a request.", outageCalls, b.outage),
		"Outage and client|Requests during it|Calls that succeeded|Seconds from its end to the last success|Target", rows)
	return nil
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (c *child) outage(ctx context.Context) (figures, error) {
	name, kind, _ := strings.Cut(c.Variant, "/")
	address, listen, err := reservePort()
	if err != nil {
		return nil, err
	}
	var up atomic.Bool
	var sent, served, done atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		served.Add(1)
		serve(w, r)
	})
	inner := c.base
	c.URL, c.base = "http://"+address, roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if !up.Load() {
			sent.Add(1)
		}
		return inner.RoundTrip(req)
	})
	who, err := contenders[name](c, ctx)
	if err == nil && kind == "503" {
		err = listen(handler)
	}
	if err != nil {
		return nil, err
	}
	var calls sync.WaitGroup
	var last atomic.Int64
	start := time.Now()
	for range outageCalls {
		calls.Go(func() {
			if who.call(ctx, c.nextID()) == nil {
				done.Add(1)
				last.Store(int64(time.Since(start)))
			}
		})
	}
	time.Sleep(c.Length)
	ended := time.Since(start)
	if up.Store(true); kind == "refused" {
		if err := listen(handler); err != nil {
			return nil, err
		}
	}
	calls.Wait()
	if served.Load() != done.Load() || done.Load() == 0 {
		return nil, fmt.Errorf("%d calls succeeded, and the server accepted %d requests", done.Load(), served.Load())
	}
	return figures{
		sentDuring: float64(sent.Load()),
		succeeded:  float64(done.Load()),
		lastAfter:  (time.Duration(last.Load()) - ended).Seconds(),
	}, nil
}

// reservePort binds a loopback port, which refuses connections until listen is
// called. A closed listener would do the same, but another program could take its port.
func reservePort() (address string, listen func(http.Handler) error, err error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return "", nil, err
	}
	bindErr := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	bound, err := syscall.Getsockname(socket)
	if err := errors.Join(bindErr, err); err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), func(h http.Handler) error {
		if err := syscall.Listen(socket, 1024); err != nil {
			return err
		}
		listener, err := net.FileListener(os.NewFile(uintptr(socket), "socket"))
		if err == nil {
			go http.Serve(listener, h) //nolint:errcheck // until the process ends
		}
		return err
	}, nil
}
