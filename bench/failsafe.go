package main

import (
	"context"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/timeout"
)

// failsafe waits as saferetry does by default: from 250 ms to 15 s, jitter included.
func (c *child) failsafe(context.Context) (contender, error) {
	return c.failsafeWith(10 * time.Second), nil
}

// failsafeWithBreaker is the library's own answer to a flood of retries. An open
// breaker sends nothing, so its calls can afford to ask again every second.
func (c *child) failsafeWithBreaker(context.Context) (contender, error) {
	//nolint:bodyclose // a policy, not a response
	breaker := circuitbreaker.NewBuilder[*http.Response]().
		HandleIf(func(resp *http.Response, err error) bool { return err != nil || resp.StatusCode >= 500 }).
		WithFailureThreshold(5).WithDelay(time.Second).Build()
	return c.failsafeWith(time.Second, breaker), nil
}

//nolint:bodyclose // policies, not responses
func (c *child) failsafeWith(maxWait time.Duration, inner ...failsafe.Policy[*http.Response]) contender {
	retry := failsafehttp.NewRetryPolicyBuilder().
		WithBackoff(250*time.Millisecond, maxWait).WithJitterFactor(0.5).
		WithMaxRetries(-1).WithMaxDuration(3 * time.Minute).Build()
	policies := append([]failsafe.Policy[*http.Response]{retry}, inner...)
	policies = append(policies, timeout.New[*http.Response](attemptTimeout))
	return c.poster(&http.Client{Transport: failsafehttp.NewRoundTripper(c.base, policies...)})
}
