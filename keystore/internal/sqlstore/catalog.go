package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// One index serves every listing: (provider, state, purged, created, id). Each
// combination of its first three columns is a run in order of creation. A page
// takes the head of each run that the filter allows and merges them, so its cost
// does not depend on how many records the filter leaves out.

// allProviders finds the distinct providers with one index lookup each.
const allProviders = `SELECT min(provider) FROM saferetry_operations UNION ALL
	SELECT (SELECT min(provider) FROM saferetry_operations WHERE provider > name) FROM providers WHERE name IS NOT NULL`

// params collects the parameters of a query.
type params []any

func (p *params) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

// runs returns a WITH clause for the tables providers(name) and kinds(state,
// purged), whose product is the runs that f allows; or "" if it allows none.
func runs(f keystore.Filter, p *params) string {
	var kinds []string
	for _, state := range keystore.States() {
		if len(f.States) > 0 && !slices.Contains(f.States, state) {
			continue
		}
		kinds = append(kinds, fmt.Sprintf("('%s', false)", state))
		if !f.SkipPurged {
			kinds = append(kinds, fmt.Sprintf("('%s', true)", state))
		}
	}
	if len(kinds) == 0 || !isText(f.Provider) || !isText(f.Contains) {
		return ""
	}
	providers := allProviders
	if f.Provider != "" {
		providers = "SELECT CAST(" + p.add(f.Provider) + " AS text)"
	}
	return "WITH RECURSIVE providers(name) AS (" + providers + "), kinds(state, purged) AS (VALUES " + strings.Join(kinds, ", ") + ") "
}

const inRun = "WHERE provider = providers.name AND state = kinds.state AND purged = kinds.purged"

var likeLiteral = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// roundUp makes a bound select the same whole microseconds as t does.
func roundUp(t time.Time) time.Time {
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}

// Page implements [keystore.Catalog].
func (s *Store) Page(ctx context.Context, f keystore.Filter, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	var p params
	with := runs(f, &p)
	if with == "" || limit <= 0 {
		return nil, ctx.Err()
	}
	// With one lower bound, the planner cannot start from the weaker of two.
	if since := roundUp(f.Since); since.After(after.Time) {
		after = keystore.Cursor{Time: since}
	}
	head := inRun + fmt.Sprintf(" AND (created, id) > (%s, %s)", p.add(s.dialect.Time(after.Time)), p.add(after.ID))
	if !f.Before.IsZero() {
		head += " AND created < " + p.add(s.dialect.Time(roundUp(f.Before)))
	}
	if f.Contains != "" {
		like := ` LIKE lower(CAST(` + p.add("%"+likeLiteral.Replace(f.Contains)+"%") + ` AS text)` + s.dialect.Bytewise + `) ESCAPE '!'`
		head += " AND (lower(id)" + like + " OR lower(key)" + like + ")"
	}
	first := " LIMIT " + p.add(limit)
	return s.summaries(ctx, with+"SELECT "+summaryColumns+" FROM providers CROSS JOIN kinds "+
		fmt.Sprintf(s.dialect.Lateral, head+" ORDER BY created, id"+first)+" ORDER BY o.created, o.id"+first, p)
}

// Due implements [keystore.Catalog].
func (s *Store) Due(ctx context.Context, owner string, now time.Time, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	return s.summaries(ctx, "SELECT "+summaryColumns+` FROM saferetry_operations o
		WHERE owner = $1 AND due <= $2 AND (due, id) > ($3, $4) ORDER BY due, id LIMIT $5`,
		[]any{owner, s.dialect.Time(now), s.dialect.Time(after.Time), after.ID, max(limit, 0)})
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
	err = s.db.Query(ctx, "SELECT "+summaryColumns+` FROM saferetry_operations o
		WHERE due IS NOT NULL AND state NOT IN ('prepared', 'pending') AND (due < $1 OR (due > updated AND created < $2))
		ORDER BY owner, due, id`, []any{s.dialect.Time(cutoff), s.dialect.Time(cutoff)}, func(row Row) error {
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

func (s *Store) summaries(ctx context.Context, query string, args []any) ([]keystore.Summary, error) {
	var page []keystore.Summary
	var next keystore.Summary
	fields := summaryFields(&next)
	err := s.db.Query(ctx, query, args, func(row Row) error {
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

// Count implements [keystore.Catalog]. It reads only the records that it counts.
func (s *Store) Count(ctx context.Context, states ...keystore.State) ([]keystore.Tally, error) {
	with := runs(keystore.Filter{States: states}, nil)
	if with == "" {
		return nil, ctx.Err()
	}
	var tallies []keystore.Tally
	err := s.db.Query(ctx, with+`SELECT name, state, CAST(sum(n) AS bigint), min(oldest) FROM (
		SELECT name, state,
			(SELECT count(*) FROM saferetry_operations `+inRun+`) AS n,
			(SELECT min(created) FROM saferetry_operations `+inRun+`) AS oldest
		FROM providers CROSS JOIN kinds) AS counted
		GROUP BY name, state ORDER BY name, state`, nil, func(row Row) error {
		var t keystore.Tally
		var provider *string // the recursion ends with a NULL
		if err := row.Scan(&provider, (*string)(&t.State), &t.Count, moment{&t.Oldest}); err != nil || t.Count == 0 {
			return err
		}
		t.Provider = *provider
		tallies = append(tallies, t)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("keystore: count operations: %w", err)
	}
	return tallies, nil
}
