package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/internal/pgtest"
)

// fleet is three shop processes on one PostgreSQL, each replaced when it is killed.
type fleet struct {
	t       *testing.T
	cluster *pgtest.Cluster
	env     []string
	log     *os.File
	shops   [3]process
	kills   atomic.Int32

	databaseUp sync.RWMutex // a shop does not start without its database
}

type process struct {
	mu  sync.Mutex
	cmd *exec.Cmd              // nil once the test is over
	url atomic.Pointer[string] // nil while it is down
}

func startFleet(t *testing.T, cluster *pgtest.Cluster, vellusURL, pegaVezURL string) *fleet {
	log, err := os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	f := &fleet{t: t, cluster: cluster, log: log, env: append(os.Environ(), asShop+"=1",
		"SHOP_LISTEN=127.0.0.1:0", "SHOP_DB="+cluster.URL, "SAFERETRY_SECRET="+testSecret,
		"VELLUS_URL="+vellusURL, "PEGAVEZ_URL="+pegaVezURL, "PEGAVEZ_TOKEN=salon")}
	t.Cleanup(f.close)
	var starting sync.WaitGroup // together, so that they race to create the tables
	for i := range f.shops {
		starting.Go(func() { assert.NoError(t, f.start(i)) })
	}
	starting.Wait()
	require.False(t, t.Failed())
	return f
}

// start gives each shop its number as its Vellus token, which shows who sent a payment.
func (f *fleet) start(i int) error {
	f.databaseUp.RLock()
	defer f.databaseUp.RUnlock()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "-timeout", "2s")
	cmd.Env, cmd.Stderr = append(slices.Clone(f.env), "VELLUS_TOKEN="+strconv.Itoa(i)), f.log
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	f.shops[i].cmd = cmd
	url, err := address(stdout)
	if err != nil {
		return fmt.Errorf("shop %d did not start: %w", i, err)
	}
	f.shops[i].url.Store(&url)
	return nil
}

// kill reports whether there was a process to kill. One that had ended by itself fails the test.
func (f *fleet) kill(p *process) bool {
	if p.cmd == nil {
		return false
	}
	p.url.Store(nil)
	assert.NoError(f.t, p.cmd.Process.Kill())
	assert.EqualError(f.t, p.cmd.Wait(), "signal: killed")
	p.cmd = nil
	return true
}

func (f *fleet) replace(i int) {
	p := &f.shops[i]
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.kill(p) {
		f.kills.Add(1)
		assert.NoError(f.t, f.start(i))
	}
}

func (f *fleet) crashDatabase() {
	f.databaseUp.Lock()
	defer f.databaseUp.Unlock()
	assert.NoError(f.t, f.cluster.Restart())
}

func (f *fleet) close() {
	for i := range f.shops {
		f.shops[i].mu.Lock()
		f.kill(&f.shops[i])
		f.shops[i].mu.Unlock()
	}
	assert.NoError(f.t, f.log.Close())
	log, err := os.ReadFile(f.log.Name())
	assert.NoError(f.t, err)
	assert.NotRegexp(f.t, "DATA RACE|panic", string(log))
	if f.t.Failed() {
		f.t.Logf("the end of the shops' log:\n%s", log[max(0, len(log)-8000):])
	}
}

// buy is a customer, who starts at one shop and tries until the order is taken or
// refused. After an error it first looks whether the order is there, and if so leaves
// it to Recover. It returns the answer's status, and the order's.
func (f *fleet) buy(shop int, id, body string, deadline time.Time) (int, string) {
	for method := http.MethodPut; time.Now().Before(deadline); shop++ {
		if url := f.shops[shop%len(f.shops)].url.Load(); url != nil {
			status, o, err := ask(f.t.Context(), method, *url+"/orders/"+id, body)
			switch {
			case err != nil || status == http.StatusServiceUnavailable:
				method = http.MethodGet
			case status == http.StatusNotFound:
				method = http.MethodPut
			default:
				return status, o.Status
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return 0, ""
}
