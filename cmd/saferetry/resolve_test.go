package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestResolveHappenedReachesTheApplication(t *testing.T) {
	onBothStores(t, func(s *site) {
		fake, payments, pay := s.vellus()
		hears := s.recover(payments.Client)
		require.ErrorIs(s, pay("order-42", sandbox.CrashAfter()), saferetry.ErrUnknown)
		resource := filepath.Join(s.TempDir(), "payment.json")
		args := []string{"resolve", "order-42", "--happened", "--note", "ticket 8812", "--by", "on-call", "--resource", resource}
		require.NoError(s, os.WriteFile(resource, []byte("null\n"), 0o600))
		s.run(exitUsage, append(args, "--yes")...).says("only null")
		s.run(exitUsage, append(args, "--yes", "--resource", "")...).says("--resource is empty")
		require.NoError(s, os.WriteFile(resource, []byte("\ufeff"+`{"id":"p1"}`), 0o600))
		s.run(exitUsage, append(args, "--yes", "--revision", "")...).says("--revision is empty")

		s.run(exitUsage, args...).says("no terminal", "--yes")
		s.run(exitUsage, "resolve", "order-42", "--happened", "--yes", "--note", "...").says("--note")
		s.run(exitUsage, "resolve", "order-42", "--happened", "--did-not-happen", "--yes", "--note", "n")
		s.run(exitUsage, "resolve", "order-42", "--yes", "--note", "n")
		s.run(exitNotFound, "resolve", "order-43", "--happened", "--yes", "--note", "n")
		s.asked(args...)("").exits(exitRefused)
		require.Equal(s, keystore.Unknown, s.record("order-42").State)

		s.asked(args...)(" Yes").exits(exitOK).says("attempt 2 cannot tell", "cannot be undone", "it HAPPENED")
		hears("order-42", keystore.Succeeded)
		assert.JSONEq(s, `{"id":"p1"}`, string(must(payments.Create(s.Context(), "order-42", payment)).Body))
		assert.Len(s, fake.Ledger(), 1)
		s.run(exitOK, "show", "order-42").says("resolved happened on-call: ticket 8812", "by hand or by the reconciler")
		s.run(exitRefused, append(args, "--yes")...).says("NOT stored")
		s.run(exitOK, "resolve", "order-42", "--happened", "--note", "n", "--yes").says("nothing was changed")
		s.run(exitRefused, "resolve", "order-42", "--did-not-happen", "--note", "n", "--yes").says("never undone")
	})
}

func TestResolveDidNotHappenWarnsAndWaits(t *testing.T) {
	onBothStores(t, func(s *site) {
		fake, payments, pay := s.vellus()
		require.ErrorIs(s, pay("order-42", sandbox.CrashBefore()), saferetry.ErrUnknown)
		args := []string{"resolve", "order-42", "--did-not-happen", "--note", "ticket 8813"}
		s.run(exitLookAgain, append(args, "--yes")...).says("may still be running")

		s.edit("order-42", func(r *keystore.Record) { r.UnclearAt = r.UnclearAt.Add(-time.Hour) })
		s.asked(args...)("yes").exits(exitOK).says("TWICE", "word of its support", "it did NOT happen")
		s.recover(payments.Client)("order-42", keystore.Failed)
		require.NoError(s, pay("order-42"))
		assert.Len(s, fake.Ledger(), 1)
	})
}

func TestResolveAppliesOnlyToWhatTheOperatorSaw(t *testing.T) {
	onBothStores(t, func(s *site) {
		_, _, pay := s.vellus()
		lose := func() {
			require.ErrorIs(s, pay("order-42", sandbox.ResetBefore(), sandbox.ResetBefore()), saferetry.ErrPending)
			s.edit("order-42", func(r *keystore.Record) { r.UnclearAt = r.UnclearAt.Add(-time.Hour) })
		}
		lose()
		var shown struct{ Revision string }
		s.run(exitOK, "show", "order-42", "--json").decode(&shown)
		args := []string{"resolve", "order-42", "--did-not-happen", "--note", "n"}

		answer := s.asked(args...)
		lose() // the application tries again while the question is on the screen
		answer("yes").exits(exitLookAgain).says("has changed")
		s.run(exitLookAgain, append(args, "--yes", "--revision", shown.Revision)...).says("has changed")
		require.Equal(s, keystore.Pending, s.record("order-42").State)

		s.run(exitOK, "show", "order-42", "--json").decode(&shown)
		answer = s.asked(append(args, "--revision", shown.Revision)...)
		s.edit("order-42", func(r *keystore.Record) { r.Recovery.Pauses++ }) // bookkeeping is no change
		answer("yes").exits(exitOK).says("still pending")
		assert.Equal(s, keystore.Failed, s.record("order-42").State)
	})
}
