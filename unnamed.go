package saferetry

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

const (
	unnamedMemory = 15 * time.Minute // outlasts the retries of a client stacked on top
	maxUnnamed    = 10_000
)

// unnamed remembers requests that came with no ID and no key and ended in doubt.
// A retrying client on top would send the same request again, and it would get a
// new key. It might as well be a second operation, so it is refused, not merged.
type unnamed struct {
	mu       sync.Mutex
	doubtful map[[32]byte]unnamedDoubt // by fingerprint
}

type unnamedDoubt struct {
	id    string
	until time.Time
}

var errTwin = errors.New("an identical request, also with no ID and no key, was not sent: name each operation with WithOperation")

// runUnnamed runs a call that has no ID and no key, unless its twin is in doubt.
func (t *Transport) runUnnamed(ctx context.Context, k *keyedCall) (reply, error) {
	if id, ok := t.unnamed.twin(k.intent.fingerprint); ok {
		if r, err := t.config.Store.Load(ctx, id); !errors.Is(err, keystore.ErrNotFound) && !r.State.Settled() {
			return reply{}, &Error{
				Info: Info{ID: id, Key: r.Key, State: r.State, Attempts: r.Attempts}, Response: r.Response, Err: errTwin,
				subject: operationSubject(id), outcome: ErrUnknown, reason: r.Reason, anonymous: true,
			}
		}
	}
	answer, err := k.run(ctx)
	if errors.Is(err, ErrUnknown) {
		t.unnamed.add(k.intent.fingerprint, k.record.ID)
	}
	return answer, err
}

func (u *unnamed) twin(fingerprint [32]byte) (id string, ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	d, ok := u.doubtful[fingerprint]
	return d.id, ok && now().Before(d.until)
}

func (u *unnamed) add(fingerprint [32]byte, id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	start := now()
	if u.doubtful == nil {
		u.doubtful = map[[32]byte]unnamedDoubt{}
	}
	// Each pass forgets the older half of what is left, so the newest are kept.
	for keep := unnamedMemory; len(u.doubtful) >= maxUnnamed; keep /= 2 {
		maps.DeleteFunc(u.doubtful, func(_ [32]byte, d unnamedDoubt) bool { return unnamedMemory-d.until.Sub(start) >= keep || keep == 0 })
	}
	u.doubtful[fingerprint] = unnamedDoubt{id, start.Add(unnamedMemory)}
}
