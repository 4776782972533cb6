package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/saferetry/saferetry/sandbox"
)

// stage is the world around the worker: three fake providers on loopback, and a
// temporary folder for the store.
type stage struct {
	fakes  map[string]*sandbox.Provider
	dir    string
	job    job
	killed atomic.Bool

	mu     sync.Mutex
	worker *os.Process
}

func newStage() (*stage, error) {
	dir, err := os.MkdirTemp("", "saferetry-checkout-")
	if err != nil {
		return nil, err
	}
	s := &stage{
		fakes: map[string]*sandbox.Provider{vellus: sandbox.NewVellus(), xfin: sandbox.NewXfin(), pegaVez: sandbox.NewPegaVez()},
		dir:   dir,
		job:   job{StorePath: filepath.Join(dir, "keys.db"), Secret: rand.Text() + rand.Text(), Token: rand.Text(), URLs: map[string]string{}},
	}
	for name, fake := range s.fakes {
		if s.job.URLs[name], err = fake.Listen(0); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *stage) close() {
	for _, fake := range s.fakes {
		fake.Close()
	}
	os.RemoveAll(s.dir)
}

// inject gives each request the next fault of its order's mishap.
func (s *stage) inject(mishaps map[string]mishap) {
	var mu sync.Mutex
	attempts := map[string]int{}
	for _, fake := range s.fakes {
		fake.Inject(func(r sandbox.Request) sandbox.Fault {
			mu.Lock()
			defer mu.Unlock()
			id := r.Field("order")
			if attempts[id]++; attempts[id] <= len(mishaps[id].faults) {
				return mishaps[id].faults[attempts[id]-1]
			}
			return sandbox.Pass()
		})
	}
}

// killWorker is the fault that strikes at the worst moment: the provider has acted,
// and the worker has not heard.
func (s *stage) killWorker() sandbox.Fault {
	return sandbox.OnCommit(func(sandbox.Effect) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.killed.Store(true)
		_ = s.worker.Kill() // it fails only if the worker has ended already
	})
}

func isWorker() bool { return len(os.Args) == 2 && os.Args[1] == "worker" }

// runWorker runs this program again as a worker, and returns the receipts that it wrote.
func (s *stage) runWorker(ctx context.Context, orders []order) ([]receipt, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s.job.Orders = orders
	input, err := json.Marshal(s.job)
	if err != nil {
		return nil, err
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, self, "worker")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, os.Stderr

	s.mu.Lock()
	err = cmd.Start()
	s.worker = cmd.Process
	s.mu.Unlock()
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("the worker: %w", err)
	}

	var receipts []receipt
	for line := range bytes.Lines(output.Bytes()) {
		var r receipt
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, err
		}
		receipts = append(receipts, r)
	}
	return receipts, err
}

// effects counts, by order, what really happened at the providers.
func (s *stage) effects() map[string]int {
	effects := map[string]int{}
	for _, fake := range s.fakes {
		fake.Wait()
		for _, e := range fake.Ledger() {
			effects[e.Field("order")]++
		}
	}
	return effects
}
