package saferetry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBoundedEndsAsAContextWithADeadlineWould(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(b *bounded, cancelParent func())
		want error
	}{
		"deadline": {func(*bounded, func()) { time.Sleep(time.Second) }, context.DeadlineExceeded},
		"parent":   {func(_ *bounded, cancel func()) { cancel() }, context.Canceled},
		"release":  {func(b *bounded, _ func()) { b.release() }, context.Canceled},
	} {
		for _, watched := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				parent, cancel := context.WithCancel(WithOperation(t.Context(), "op"))
				defer cancel()
				b := bound(parent, time.Now().Add(time.Second))
				defer b.release()
				var ctx context.Context = b
				if watched {
					child, stop := context.WithCancel(b)
					defer stop()
					ctx = child
				}
				assert.NoError(t, ctx.Err(), name)
				c.end(b, cancel)
				synctest.Wait()
				assert.Equal(t, c.want, ctx.Err(), name)
				<-ctx.Done()
				id, _ := operationFrom(ctx)
				assert.Equal(t, "op", id)
			})
		}
	}
}
