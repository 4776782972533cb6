package saferetry

import (
	"context"
	"log/slog"

	"github.com/saferetry/saferetry/provider"
)

// withLog returns a hook that calls hook and then logs the event. Either may be nil.
func withLog(hook Hook, logger *slog.Logger) Hook {
	if logger == nil {
		return hook
	}
	return func(ctx context.Context, e Event) context.Context {
		if hook != nil {
			if next := hook(ctx, e); next != nil {
				ctx = next
			}
		}
		if level := logLevel(&e); logger.Enabled(ctx, level) {
			logger.LogAttrs(ctx, level, "saferetry: "+string(e.Kind), logAttrs(&e)...)
		}
		return ctx
	}
}

// logLevel gives a smooth operation one Info line, and a rough one a line for each
// setback. Error means that a person is needed.
func logLevel(e *Event) slog.Level {
	switch {
	case e.Kind == Trouble, e.Outcome == OutcomeUnknown:
		return slog.LevelError
	case e.Outcome == OutcomePending, e.Outcome == OutcomeMismatch:
		return slog.LevelWarn
	case e.Kind == Resolved,
		e.Kind == CallEnded && (!isRead(e.Method) || e.Outcome != OutcomeSucceeded),
		e.Kind == AttemptEnded && e.Verdict != provider.Done:
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

func logAttrs(e *Event) []slog.Attr {
	attrs := make([]slog.Attr, 0, 12)
	add := func(set bool, a slog.Attr) {
		if set {
			attrs = append(attrs, a)
		}
	}
	add(true, slog.String("provider", e.Provider))
	add(e.ID != "", slog.String("operation", e.ID))
	add(e.Key != "", slog.String("key", e.Key))
	add(e.Route != "", slog.String("route", e.Route))
	add(e.Route == "" && e.Method != "", slog.String("method", e.Method))
	add(e.Attempts > 0, slog.Int("attempts", e.Attempts))
	add(e.Status != 0, slog.Int("status", e.Status))
	add(e.Verdict != "", slog.String("verdict", string(e.Verdict)))
	add(e.Outcome != "", slog.String("outcome", string(e.Outcome)))
	add(e.Kind == Resolved, slog.String("state", string(e.State)))
	add(e.Replayed, slog.Bool("replayed", true))
	add(e.Recovering, slog.Bool("recovering", true))
	add(e.Duration > 0, slog.Duration("duration", e.Duration))
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", oneLine(e.Err)))
	}
	return attrs
}
