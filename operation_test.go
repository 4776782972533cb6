package saferetry

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

var (
	epoch     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	testRules = rules{keyTTL: 24 * time.Hour, attemptTimeout: 15 * time.Second, marksReplays: true}
)

func intentFor(body string) *intent {
	return &intent{origin: &origin{owner: "us"}, request: keystore.Request{Body: []byte(body)}, fingerprint: digest([]byte(body))}
}

// inFlight is the record of a first attempt that began at epoch.
func inFlight() keystore.Record {
	r := keystore.Record{ID: "op"}
	testRules.ready(&r, intentFor("a"), "token", "key-1", epoch)
	testRules.begin(&r, epoch, epoch.Add(testRules.attemptTimeout))
	r.Version = 1
	return r
}

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		state         keystore.State
		reason        keystore.Reason
		same, changed step
	}{
		{keystore.Prepared, "", stepSend, stepMismatch},
		{keystore.Pending, "", stepSend, stepMismatch},
		{keystore.Succeeded, "", stepReport, stepMismatch},
		{keystore.Failed, keystore.Rejected, stepReport, stepSend},
		{keystore.Failed, keystore.Refused, stepSend, stepSend},
		{keystore.Failed, keystore.Unavailable, stepSend, stepSend},
		{keystore.Failed, keystore.Resolved, stepSend, stepSend},
		{keystore.Unknown, keystore.CannotTell, stepReport, stepMismatch},
		{keystore.Unknown, keystore.Mismatch, stepReport, stepMismatch},
		{keystore.Unknown, keystore.KeyExpired, stepReport, stepMismatch},
		{keystore.Unknown, keystore.CredentialChanged, stepSend, stepMismatch},
	} {
		t.Run(fmt.Sprint(c.state, " ", c.reason), func(t *testing.T) {
			r := inFlight()
			r.State, r.Reason, r.LeaseUntil = c.state, c.reason, time.Time{}
			assert.Equal(t, c.same, decide(&r, intentFor("a"), false, epoch))
			assert.Equal(t, c.changed, decide(&r, intentFor("b"), false, epoch))
			r.Owner = "another account"
			assert.Equal(t, c.changed, decide(&r, intentFor("a"), false, epoch))
		})
	}
}

func TestDecideWaitsForLeaseAndRetryAfter(t *testing.T) {
	r := inFlight()
	assert.True(t, r.LeaseUntil.After(epoch.Add(testRules.attemptTimeout)), "the attempt lies inside the lease")
	assert.Equal(t, stepWait, decide(&r, intentFor("a"), false, r.LeaseUntil.Add(-1)))
	assert.Equal(t, stepSend, decide(&r, intentFor("a"), false, r.LeaseUntil))

	r.NotBefore = epoch.Add(time.Hour)
	assert.Equal(t, stepWait, decide(&r, intentFor("a"), false, r.LeaseUntil))

	r = inFlight()
	testRules.finish(&r, keystore.Failed, keystore.Refused, epoch)
	assert.Equal(t, stepReport, decide(&r, intentFor("a"), true, epoch), "a waiter takes the sender's failure")
}

func TestConclude(t *testing.T) {
	type end struct {
		state keystore.State // after a release, if there is no retry
		retry bool
	}
	failed, unknown := end{state: keystore.Failed}, end{state: keystore.Unknown}
	stop, retry := end{state: keystore.Pending}, end{keystore.Pending, true}
	for name, c := range map[string]struct {
		attempt        *attempt
		after          time.Duration // since the last unclear attempt
		clear, inDoubt end
	}{
		"done":             {&attempt{verdict: provider.Done}, 0, end{state: keystore.Succeeded}, end{state: keystore.Succeeded}},
		"marked rejection": {&attempt{verdict: provider.Rejected, replayed: true}, 0, failed, failed},
		"early rejection":  {&attempt{verdict: provider.Rejected}, 15*time.Second - 1, failed, retry},
		"late rejection":   {&attempt{verdict: provider.Rejected}, 15 * time.Second, failed, failed},
		"401":              {&attempt{verdict: provider.Refused, status: http.StatusUnauthorized}, 0, failed, stop},
		"404":              {&attempt{verdict: provider.Refused, status: http.StatusNotFound}, 0, failed, retry},
		"busy":             {&attempt{verdict: provider.Busy}, 0, retry, retry},
		"bad certificate":  {&attempt{verdict: provider.Busy, hopeless: true}, 0, failed, stop},
		"in progress":      {&attempt{verdict: provider.InProgress}, 0, retry, retry},
		"unclear":          {&attempt{verdict: provider.Unclear}, 0, retry, retry},
		"made-up verdict":  {&attempt{verdict: "maybe"}, 0, retry, retry},
		"redirect":         {&attempt{verdict: provider.Redirected}, 0, stop, stop},
		"mismatch":         {&attempt{verdict: provider.Mismatch}, 0, unknown, unknown},
		"cannot tell":      {&attempt{verdict: provider.CannotTell}, 0, unknown, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			for d, want := range map[doubt]end{{}: c.clear, {active: true, since: epoch}: c.inDoubt} {
				a, before := c.attempt, inFlight()
				a.started, a.ended = epoch.Add(c.after), epoch.Add(c.after)
				r := before
				after, next := testRules.conclude(&r, d, a)
				if r.State == keystore.Pending && !next.retry {
					testRules.release(&r, after, next.reason, a.ended, a.ended)
				}
				assert.Equal(t, want, end{r.State, next.retry}, "in doubt: %v", d.active)
				assert.Equal(t, r.State.Settled(), r.Request.Body == nil, "the body is erased when settled, and only then")
				assert.Equal(t, inFlight(), before, "the draft's original is unchanged")
			}
		})
	}
}

func TestReleaseReturnsAPreparedOperationUnlessInDoubt(t *testing.T) {
	r := inFlight()
	r.SendBy = epoch.Add(time.Hour)
	back := r
	testRules.release(&back, doubt{}, keystore.Unavailable, epoch, epoch.Add(2*time.Hour))
	assert.Equal(t, keystore.Prepared, back.State)
	assert.Equal(t, r.SendBy, back.Due, "recovery returns in time to fail it")
	testRules.release(&r, doubt{active: true}, keystore.Unavailable, epoch, epoch)
	assert.Equal(t, keystore.Pending, r.State)
}

func TestGuard(t *testing.T) {
	r := inFlight()
	assert.Empty(t, testRules.guard(&r, "token", epoch.Add(23*time.Hour-1)))
	assert.Equal(t, keystore.KeyExpired, testRules.guard(&r, "token", epoch.Add(23*time.Hour)))
	longer := rules{keyTTL: 48 * time.Hour}
	assert.Equal(t, keystore.KeyExpired, longer.guard(&r, "token", epoch.Add(23*time.Hour)), "the first sender's lifetime holds")
	assert.Equal(t, keystore.CredentialChanged, testRules.guard(&r, "other", epoch))
}

func TestReadyChoosesTheKey(t *testing.T) {
	for name, c := range map[string]struct {
		reason        keystore.Reason
		body, offered string
		age           time.Duration
		want          string
	}{
		"same request":          {keystore.Refused, "a", "offered", 12*time.Hour - 1, "key-1"},
		"half its life is gone": {keystore.Refused, "a", "", 12 * time.Hour, "fresh"},
		"corrected request":     {keystore.Rejected, "b", "", 0, "fresh"},
		"with a new key":        {keystore.Rejected, "b", "offered", 0, "offered"},
		"with the old key":      {keystore.Rejected, "b", "key-1", 0, "fresh"},
		"resolved":              {keystore.Resolved, "a", "key-1", 0, "fresh"},
	} {
		t.Run(name, func(t *testing.T) {
			in := intentFor(c.body)
			in.offeredKey = c.offered
			r := inFlight()
			testRules.finish(&r, keystore.Failed, c.reason, epoch)
			testRules.ready(&r, in, "token", "fresh", epoch.Add(c.age))
			assert.Equal(t, c.want, r.Key)
			assert.Equal(t, c.body, string(r.Request.Body))
		})
	}
}

func TestNoRetiredKeyIsAdoptedAgain(t *testing.T) {
	r, seen := inFlight(), map[string]bool{"key-1": true}
	for i := range 4 * maxRetiredKeys {
		rekey(&r, fmt.Sprint("offered-", i%(maxRetiredKeys+3)), fmt.Sprint("fresh-", i))
		require.False(t, seen[r.Key], r.Key)
		seen[r.Key] = true
	}
	assert.Len(t, r.RetiredKeys, maxRetiredKeys)
}

func TestHistoryKeepsItsFirstEntryAndResolutions(t *testing.T) {
	history := []keystore.Entry{{Attempt: 1}, {Note: "support says no"}}
	for i := 2; i <= 100; i++ {
		history = remember(history, keystore.Entry{Attempt: i})
	}
	require.Len(t, history, maxHistory)
	assert.Equal(t, []keystore.Entry{{Attempt: 1}, {Note: "support says no"}, {Attempt: 71}}, history[:3])
}

// Stored records hold these digests. A change would turn every repeated call into a mismatch.
func TestDigestIsStable(t *testing.T) {
	// printf '\x01a\x04POST\x01ubody' | sha256sum
	assert.Equal(t, "94d7743a443372da3c1b67c428d48cd6ceaab3bf9f8847af8ff84497d745e3cf", fmt.Sprintf("%x", digest([]byte("body"), "a", "POST", "u")))
}
