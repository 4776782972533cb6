package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// One index serves every listing: provider, state, purged, then the time of creation.
// Each combination of its first three columns is a run in order of creation. A page
// takes the head of each run that the filter allows and merges them, so its cost
// does not depend on how many records the filter leaves out.

// allProviders is a table, providers(name), found with one index lookup a row.
const allProviders = `providers(name) AS (SELECT min(provider) FROM saferetry_operations UNION ALL
	SELECT (SELECT min(provider) FROM saferetry_operations WHERE provider > name) FROM providers WHERE name IS NOT NULL)`

// known returns the states that exist among those asked for, as SQL; all if none was.
func known(asked []keystore.State) (literals []string) {
	for _, state := range keystore.States() {
		if len(asked) == 0 || slices.Contains(asked, state) {
			literals = append(literals, "'"+string(state)+"'")
		}
	}
	return literals
}

var likeLiteral = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// roundUp makes a bound select the same whole microseconds as t does.
func roundUp(t time.Time) time.Time {
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}

// Page implements [keystore.Catalog].
func (s *Store) Page(ctx context.Context, f keystore.Filter, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	states := known(f.States)
	if len(states) == 0 || limit <= 0 || !isText(f.Provider) || !isText(f.Contains) {
		return nil, ctx.Err()
	}
	// With one lower bound, the planner cannot start from the weaker of two.
	if since := roundUp(f.Since); since.After(after.Time) {
		after = keystore.Cursor{Time: since}
	}
	var last time.Time
	if !f.Before.IsZero() {
		last = roundUp(f.Before).Add(-time.Microsecond)
	}
	q := &query{Dialect: s.dialect}
	within := q.between("created", after, last)
	sql, run := "", s.db.Walk
	if f.Contains != "" {
		sql, run = q.search(f, states, within), s.db.Query
	} else {
		sql = q.mergeRuns(f, states, within+q.head("created", limit))
	}
	return summaries(ctx, run, sql+" ORDER BY o.created, o.id LIMIT "+q.add(limit), q.args)
}

func (q *query) mergeRuns(f keystore.Filter, states []string, head string) string {
	var kinds []string
	for _, state := range states {
		if kinds = append(kinds, "("+state+", false)"); !f.SkipPurged {
			kinds = append(kinds, "("+state+", true)")
		}
	}
	providers := allProviders
	if f.Provider != "" {
		providers = "providers(name) AS (SELECT " + q.text(f.Provider) + ")"
	}
	return "WITH RECURSIVE " + providers + ", kinds(state, purged) AS (VALUES " + strings.Join(kinds, ", ") + ") " +
		"SELECT " + summaryColumns + " FROM providers CROSS JOIN kinds " +
		fmt.Sprintf(q.Lateral, "WHERE provider = providers.name AND state = kinds.state AND purged = kinds.purged AND "+head)
}

// search makes one pass over the table, where merging might make one for each run.
func (q *query) search(f keystore.Filter, states []string, within string) string {
	like := " LIKE lower(" + q.text("%"+likeLiteral.Replace(f.Contains)+"%") + q.Bytewise + ") ESCAPE '!'"
	sql := "SELECT " + summaryColumns + " FROM saferetry_operations o WHERE (lower(id)" + like + " OR lower(key)" + like + ")" +
		" AND state IN (" + strings.Join(states, ", ") + ") AND " + within
	if f.Provider != "" {
		sql += " AND provider = " + q.text(f.Provider)
	}
	if f.SkipPurged {
		sql += " AND NOT purged"
	}
	return sql
}

// Due implements [keystore.Catalog].
func (s *Store) Due(ctx context.Context, owner string, now time.Time, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	if now.IsZero() || limit <= 0 {
		return nil, ctx.Err()
	}
	q := &query{Dialect: s.dialect}
	head := "WHERE owner = " + q.text(owner) + " AND due IS NOT NULL AND " + q.between("due", after, now) + q.head("due", limit)
	sql := "SELECT " + summaryColumns + " FROM (SELECT 1) AS one " + fmt.Sprintf(q.Lateral, head) + " ORDER BY o.due, o.id LIMIT " + q.add(limit)
	return summaries(ctx, s.db.Walk, sql, q.args)
}

// Undelivered counts the outcomes that recovery has not finished with and that are
// late by the cutoff, and returns the one created first. It needs no secret, and
// reads only records that have a Due.
//
// No column holds the time of an outcome. Until recovery first comes, Due does, and
// is not after Updated. Each visit then moves both, with Due ahead, which leaves
// Created as the only time that a failing handler cannot keep young.
func (s *Store) Undelivered(ctx context.Context, cutoff time.Time) (count int, oldest keystore.Summary, err error) {
	var next keystore.Summary
	fields := summaryFields(&next)
	// The order is that of the partial index on due, which steers the planner to it.
	err = s.db.Walk(ctx, "SELECT "+summaryColumns+` FROM saferetry_operations o
		WHERE due IS NOT NULL AND state NOT IN ('prepared', 'pending') AND (due < $1 OR (due > updated AND created < $2))
		ORDER BY owner, `+fmt.Sprintf(s.dialect.Indexed, "due"), []any{s.dialect.Time(cutoff), s.dialect.Time(cutoff)}, func(row Row) error {
		err := row.Scan(fields...)
		if count++; count == 1 || next.Created.Before(oldest.Created) {
			oldest = next
		}
		return err
	})
	if err != nil {
		return 0, keystore.Summary{}, fmt.Errorf("keystore: look for undelivered outcomes: %w", err)
	}
	return count, oldest, nil
}

type runner = func(ctx context.Context, query string, args []any, each func(Row) error) error

func summaries(ctx context.Context, run runner, query string, args []any) ([]keystore.Summary, error) {
	var page []keystore.Summary
	var next keystore.Summary
	fields := summaryFields(&next)
	err := run(ctx, query, args, func(row Row) error {
		err := row.Scan(fields...)
		page = append(page, next)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keystore: list operations: %w", err)
	}
	return page, nil
}

// Summary returns the readable part of one record, or [keystore.ErrNotFound]. It
// needs no secret.
func (s *Store) Summary(ctx context.Context, id string) (keystore.Summary, error) {
	var summary keystore.Summary
	err := find(ctx, s.db, summaryColumns, id, summaryFields(&summary)...)
	return summary, err
}

// Count implements [keystore.Catalog]. For a few states it need not read the others' records.
func (s *Store) Count(ctx context.Context, states ...keystore.State) ([]keystore.Tally, error) {
	sql, run := "SELECT provider, state, count(*), min(created) FROM saferetry_operations", s.db.Query
	if literals := known(states); len(literals) == 0 {
		return nil, ctx.Err()
	} else if len(states) > 0 {
		sql = "WITH RECURSIVE " + allProviders + " " + sql +
			" WHERE provider IN (SELECT name FROM providers) AND state IN (" + strings.Join(literals, ", ") + ")"
		if !slices.Contains(states, keystore.Succeeded) { // which is most of the table
			run = s.db.Walk
		}
	}
	var tallies []keystore.Tally
	err := run(ctx, sql+" GROUP BY provider, state ORDER BY provider, state", nil, func(row Row) error {
		var t keystore.Tally
		err := row.Scan(&t.Provider, (*string)(&t.State), &t.Count, moment{&t.Oldest})
		tallies = append(tallies, t)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keystore: count operations: %w", err)
	}
	return tallies, nil
}
