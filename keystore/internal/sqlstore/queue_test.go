package sqlstore

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

func TestBatchLimits(t *testing.T) {
	write := func(id string, size int) *Write {
		return &Write{Summary: keystore.Summary{ID: id}, Sealed: make([]byte, size)}
	}
	sizes := func(waiting ...*Write) (sizes []int) {
		for q := (&queue{waiting: waiting}); len(q.waiting) > 0; {
			batch, _ := q.take(nil, map[string]bool{})
			sizes = append(sizes, len(batch))
		}
		return sizes
	}
	var many []*Write
	for i := range maxBatchRows + 1 {
		many = append(many, write(fmt.Sprint(i), 1))
	}
	require.Equal(t, []int{maxBatchRows, 1}, sizes(many...))
	require.Equal(t, []int{2, 1}, sizes(write("a", 1), write("a", 1), write("b", 1)), "one write per ID")
	require.Equal(t, []int{1, 1, 2}, sizes(write("a", 1), write("b", maxBatchBytes+1), write("c", 1), write("d", 1)))
}
