package otelsaferetry

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
)

// spans turns events into spans. Its address is the context key of its own
// innermost span, so that it never ends one that another hook began.
type spans struct{ tracer trace.Tracer }

func (s *spans) record(ctx context.Context, e *saferetry.Event) context.Context {
	switch e.Kind {
	case saferetry.CallStarted:
		return s.start(ctx, "saferetry "+e.Provider+" "+cmp.Or(e.Route, knownMethod(e.Method)), e)
	case saferetry.AttemptStarted:
		return s.start(ctx, "saferetry attempt", e)
	case saferetry.AttemptEnded, saferetry.CallEnded:
		if span, ok := ctx.Value(s).(trace.Span); ok {
			end(span, e)
		}
	case saferetry.Waiting:
		trace.SpanFromContext(ctx).AddEvent("saferetry.waiting", trace.WithAttributes(waitKey.Float64(e.Duration.Seconds())))
	case saferetry.Resolved:
		trace.SpanFromContext(ctx).AddEvent("saferetry.resolved", trace.WithAttributes(append(identity(e), stateKey.String(string(e.State)))...))
	case saferetry.Trouble:
		trace.SpanFromContext(ctx).AddEvent("saferetry.trouble", trace.WithAttributes(append(identity(e), errorTypeKey.String(errorType(e)))...))
	}
	return ctx
}

// start begins an internal span: the client span is otelhttp's to make.
func (s *spans) start(ctx context.Context, name string, e *saferetry.Event) context.Context {
	ctx, span := s.tracer.Start(ctx, name, trace.WithAttributes(labels(e, identity(e)...)...))
	return context.WithValue(ctx, s, span)
}

func end(span trace.Span, e *saferetry.Event) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	attrs := identity(e)
	if e.Status != 0 {
		attrs = append(attrs, statusKey.Int(e.Status))
	}
	if e.Kind == saferetry.AttemptEnded {
		attrs = append(attrs, attemptKey.Int(e.Attempts), verdictKey.String(string(e.Verdict)))
	} else {
		attrs = append(attrs, attemptsKey.Int(e.Attempts), outcomeKey.String(string(e.Outcome)), replayedKey.Bool(e.Replayed))
	}
	if e.Verdict != provider.Done && e.Outcome != saferetry.OutcomeSucceeded {
		attrs = append(attrs, errorTypeKey.String(errorType(e)))
		span.SetStatus(codes.Error, cmp.Or(string(e.Outcome), string(e.Verdict)))
	}
	span.SetAttributes(attrs...)
}
