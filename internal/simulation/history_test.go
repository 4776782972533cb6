package simulation

import (
	"fmt"
	"strings"
	"time"
)

// history is the story of one seed. Lines are formatted only if someone reads them.
type history struct {
	start     time.Time
	lines     []line
	keys      map[string]string
	reached   tally
	violation string // the first; the history ends there
}

type line struct {
	at          time.Duration
	who, format string
	args        []any
}

// tally counts the states, reasons and faults that histories have reached.
type tally map[string]int

// maxLines ends a history that spins.
const maxLines = 50_000

// log needs w.mu, as do the other methods here. Its arguments must never change.
func (w *world) log(who, format string, args ...any) {
	if w.violation != "" {
		return
	}
	if w.lines = append(w.lines, line{time.Since(w.start), who, format, args}); len(w.lines) == maxLines {
		w.violate("it finishes", "the history does not end")
	}
}

// violate records a broken promise, and stops every actor.
func (w *world) violate(promise, format string, args ...any) {
	if w.violation == "" {
		text := promise + ": " + fmt.Sprintf(format, args...)
		w.log("VIOLATION", "%s", text)
		w.violation = text
		w.halt()
	}
}

// key gives a random key a name that is the same in every replay.
func (h *history) key(key string) string {
	if h.keys[key] == "" {
		h.keys[key] = fmt.Sprint("k", len(h.keys)+1)
	}
	return h.keys[key]
}

func (w *world) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %s\n", w.seed, &w.plan)
	for _, l := range w.lines {
		fmt.Fprintf(&b, "%3d:%02d:%09.6f  %-14s %s\n",
			l.at/time.Hour, l.at%time.Hour/time.Minute, (l.at % time.Minute).Seconds(), l.who, fmt.Sprintf(l.format, l.args...))
	}
	return b.String()
}
