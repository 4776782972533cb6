package saferetry

import (
	"slices"
	"strings"

	"github.com/saferetry/saferetry/keystore"
)

const (
	maxHistory   = 32
	maxErrorText = 200
)

// remember adds to a history. A full one keeps its first entry, and drops attempts
// before resolutions.
func remember(history []keystore.Entry, e keystore.Entry) []keystore.Entry {
	history = append(slices.Clip(history), e)
	if len(history) <= maxHistory {
		return history
	}
	i := 1 + max(0, slices.IndexFunc(history[1:maxHistory], func(e keystore.Entry) bool { return e.Attempt > 0 }))
	return slices.Delete(history, i, i+1)
}

func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}
