package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

func TestPurge(t *testing.T) {
	onBothStores(t, func(s *site) {
		fake, _, pay := s.vellus()
		old := time.Now().Add(-100 * day)
		require.NoError(s, pay("recent"))
		require.NoError(s, pay("old"))
		s.edit("old", func(r *keystore.Record) { r.Updated = old })
		aged := s.record("old")
		require.NoError(s, s.store.Delete(s.Context(), aged.Summary()))
		aged.Version, aged.Created = 1, old
		for _, r := range []keystore.Record{
			aged,
			{ID: "failed", State: keystore.Failed, Provider: "vellus", Version: 1, Created: old, Updated: old},
			{ID: "unknown", State: keystore.Unknown, Provider: "vellus", Version: 1, Created: old, Updated: old},
		} {
			require.NoError(s, s.store.Save(s.Context(), r))
		}

		s.with(envSecret+"=").run(exitOK, "purge", "--older-than", "90d", "--dry-run").says("Would purge 1 succeeded and 1 failed")
		s.run(exitUsage, "purge", "--older-than", "90d").says("--yes")
		s.run(exitUsage, "purge", "--yes").says("--older-than")
		s.run(exitUsage, "purge", "--older-than", "6m", "--yes").says("months")
		s.run(exitUsage, "purge", "--older-than", "2999-01-31", "--yes").says("future")
		s.run(exitOK, "purge", "--older-than", "90d", "--provider", "xfin", "--yes").says("Purged 0 succeeded and 0 failed")
		for _, blank := range []string{"", " ", "-"} {
			s.run(exitUsage, "purge", "--older-than", "90d", "--provider", blank, "--yes").says("provider")
		}
		s.asked("purge", "--older-than", "90d")("no").exits(exitRefused).says("Purge 1 succeeded and 1 failed")
		require.False(s, s.record("old").Purged)

		var v purgeView
		s.asked("purge", "--older-than", "90d", "--json")("yes").exits(exitOK).says("so far").decode(&v)
		assert.Equal(s, purgeView{Before: v.Before, Tombstoned: 1, Deleted: 1}, v)
		s.run(exitOK, "show", "old", "--bodies").says("it HAPPENED", "purged")
		s.run(exitNotFound, "show", "failed")
		assert.False(s, s.record("recent").Purged)
		assert.Equal(s, keystore.Unknown, s.record("unknown").State)
		require.NoError(s, pay("old"))
		assert.Len(s, fake.Ledger(), 2, "the tombstone still stops a repeat")
	})
}

func TestSecretAndReseal(t *testing.T) {
	onBothStores(t, func(s *site) {
		_, _, pay := s.vellus()
		require.NoError(s, pay("order-1"))
		fresh := s.run(exitOK, "secret").out.String()
		require.NotEqual(s, fresh, s.run(exitOK, "secret").out.String())
		rotated := s.with(envSecret + "=" + fresh)
		rotated.run(exitFault, "reseal").says(envOlderSecret)

		s.store = s.open(fresh, testSecret)
		_, _, pay = s.vellus()
		require.NoError(s, pay("order-2"))
		var v resealView
		rotated.with(envOlderSecret+"="+otherSecret, envOlderSecret+"_2="+testSecret).run(exitOK, "reseal", "--json").decode(&v)
		assert.Equal(s, resealView{Examined: 2, Resealed: 1}, v)
		s.with(envOlderSecret+"="+fresh).run(exitFault, "reseal").says("current secret") // the retired one
		rotated.run(exitOK, "show", "order-1").says("attempt 1")
		assert.Equal(s, keystore.Succeeded, must(s.open(strings.TrimSpace(fresh)).Load(s.Context(), "order-1")).State)
	})
}

func TestTheCommandNeverIntroducesASecret(t *testing.T) {
	onBothStores(t, func(s *site) {
		_, _, pay := s.vellus()
		require.Error(s, pay("x", sandbox.CrashAfter()))
		s.open(testSecret, otherSecret) // the first step of a rotation is not enough
		early := s.with(envSecret+"="+otherSecret, envOlderSecret+"="+testSecret)
		for _, args := range []string{"show x", "resolve x --happened --note n --yes", "resume x", "purge --older-than 1d --yes", "reseal"} {
			early.run(exitFault, strings.Fields(args)...).says("application's current secret", "first deploy", "check "+envSecret)
		}
		assert.Equal(s, keystore.Unknown, must(s.open(testSecret).Load(s.Context(), "x")).State)
	})
}
