package otelsaferetry

import (
	"context"
	"fmt"

	"github.com/saferetry/saferetry"
)

// NewHook returns a hook for saferetry.Config.Hook. One hook serves any number of
// transports and typed clients.
func NewHook(c Config) (saferetry.Hook, error) {
	m, err := newMetrics(c.meter())
	if err != nil {
		return nil, fmt.Errorf("otelsaferetry: %w", err)
	}
	s := &spans{c.tracer()}
	return func(ctx context.Context, e saferetry.Event) context.Context {
		m.record(ctx, &e)
		return s.record(ctx, &e)
	}, nil
}
