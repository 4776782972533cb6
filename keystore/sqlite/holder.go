package sqlite

import (
	"database/sql"
	"sync"
)

// holder remembers what the latest caller's transaction saved. One is enough: a
// transaction that has written holds the file's only write lock until it ends.
type holder struct {
	mu  sync.Mutex
	tx  *sql.Tx
	ids map[string]bool
}

func (h *holder) add(tx *sql.Tx, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tx != tx {
		h.tx, h.ids = tx, map[string]bool{}
	}
	h.ids[id] = true
}

// Held implements [sqlstore.Database].
func (h *holder) Held(id string) bool {
	h.mu.Lock()
	tx, saved := h.tx, h.ids[id]
	h.mu.Unlock()
	if !saved {
		return false
	}
	// Using a transaction is the only way to learn from database/sql that it has ended.
	_, err := tx.Exec("SELECT 1")
	return err == nil
}
