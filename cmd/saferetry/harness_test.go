package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/internal/pgtest"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/postgres"
	"github.com/saferetry/saferetry/keystore/sqlite"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	testSecret  = "0123456789abcdef, 0123456789abcdef"
	otherSecret = "fedcba9876543210fedcba9876543210"
	token       = "the-application-token"
	patience    = time.Minute
	poll        = 10 * time.Millisecond
)

// binaries holds the command and the shop example, built once.
var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "saferetry-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binaries, ".", "../../examples/shop").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// site is an application's store, held open by the test, and an operator's shell.
type site struct {
	*testing.T
	where string
	env   []string
	store store
}

func onBothStores(t *testing.T, test func(*site)) {
	t.Run("sqlite", func(t *testing.T) { test(newSQLiteSite(t)) })
	t.Run("postgres", func(t *testing.T) { test(newSite(t, pgtest.URL(t))) })
}

func newSQLiteSite(t *testing.T) *site { return newSite(t, filepath.Join(t.TempDir(), "my keys.db")) }

func newSite(t *testing.T, where string) *site {
	s := &site{T: t, where: where, env: []string{envStore + "=" + where, envSecret + "=" + testSecret}}
	s.store = s.open(testSecret)
	return s
}

func (s *site) open(secret string, older ...string) (opened store) {
	var err error
	if strings.HasPrefix(s.where, "postgres") {
		opened, err = postgres.Open(s.Context(), pgtest.Pool(s, s.where), secret, older...)
	} else {
		opened, err = sqlite.Open(s.Context(), s.where, secret, older...)
	}
	require.NoError(s, err)
	s.Cleanup(func() { opened.Close() })
	return opened
}

// with returns the site with more variables in the operator's shell.
func (s *site) with(env ...string) *site {
	c := *s
	c.env = append(append([]string{}, s.env...), env...)
	return &c
}

// fake starts a provider, and returns the settings of an application that gives up after one attempt.
func (s *site) fake(p *sandbox.Provider) saferetry.Config {
	url, err := p.Listen(0)
	require.NoError(s, err)
	s.Cleanup(p.Close)
	return saferetry.Config{
		BaseURL: url, Store: s.store, Credential: saferetry.Static(token), Account: "brasil",
		Retry: saferetry.RetryPolicy{MaxAttempts: 1}, Recovery: saferetry.RecoveryPolicy{PollInterval: poll},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *site) record(id string) keystore.Record { return must(s.store.Load(s.Context(), id)) }

// edit stands in for another writer, or for the passing of time.
func (s *site) edit(id string, change func(*keystore.Record)) {
	r := s.record(id)
	change(&r)
	r.Version++
	require.NoError(s, s.store.Save(s.Context(), r))
}

// recover runs the application's recovery, and returns a function that waits for its handler.
func (s *site) recover(c saferetry.Client) (hears func(id string, state keystore.State)) {
	var heard sync.Map
	var worker sync.WaitGroup
	worker.Go(func() {
		_ = c.Recover(s.Context(), func(_ context.Context, r keystore.Record) error {
			heard.Store(r.ID, r.State)
			return nil
		})
	})
	s.Cleanup(worker.Wait)
	return func(id string, state keystore.State) {
		require.Eventually(s, func() bool { got, _ := heard.Load(id); return got == state }, patience, poll, "the handler must hear that %s is %s", id, state)
	}
}

// output is written by a process while the test reads it.
type output struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.b.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.b.String()
}

type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	out, err output
}

func (s *site) start(stdin *os.File, program string, args ...string) *process {
	p := &process{t: s.T, cmd: exec.CommandContext(s.Context(), filepath.Join(binaries, program), args...)}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append([]string{"HOME=" + binaries}, s.env...), &p.out, &p.err
	if stdin != nil {
		p.cmd.Stdin = stdin
	}
	require.NoError(s, p.cmd.Start())
	s.Cleanup(func() { _ = p.cmd.Wait() })
	return p
}

func (p *process) all() string { return p.out.String() + p.err.String() }

func (p *process) await(text string) *process {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return strings.Contains(p.all(), text) }, patience, poll, "no %q in:\n%s%s", text, &p.out, &p.err)
	return p
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	_ = p.cmd.Wait()
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%v\n%s", p.cmd.Args[1:], p.all())
	return p
}

// says looks for each text, wherever the lines were broken.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		require.Contains(p.t, strings.Join(strings.Fields(p.all()), " "), text)
	}
	return p
}

func (p *process) decode(v any) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.out.String()), v), p.all())
}

// run runs the command with no terminal, and checks its exit code.
func (s *site) run(code int, args ...string) *process {
	s.Helper()
	return s.start(nil, "saferetry", args...).exits(code)
}

// asked runs the command on a terminal up to its question, and returns how to answer.
func (s *site) asked(args ...string) (answer func(string) *process) {
	keyboard, terminal, err := pty.Open()
	require.NoError(s, err)
	s.Cleanup(func() { keyboard.Close(); terminal.Close() })
	p := s.start(terminal, "saferetry", args...).await("Type yes")
	return func(text string) *process {
		must(keyboard.WriteString(text + "\n"))
		return p
	}
}

var payment = saferetry.PaymentParams{Amount: 1590, SellerID: "seller", BuyerID: "private-buyer"}

// vellus returns a function that makes a payment, which meets the given faults.
func (s *site) vellus() (*sandbox.Provider, *saferetry.Payments, func(id string, faults ...sandbox.Fault) error) {
	fake := sandbox.NewVellus()
	config := s.fake(fake)
	config.Retry = saferetry.RetryPolicy{MaxAttempts: 2, InitialWait: time.Millisecond}
	payments := must(saferetry.NewPayments(config))
	return fake, payments, func(id string, faults ...sandbox.Fault) error {
		fake.Script(faults...)
		_, err := payments.Create(s.Context(), id, payment)
		return err
	}
}
