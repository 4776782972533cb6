package sqlstore

import (
	"fmt"
	"strconv"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// query collects the parameters of a query.
type query struct {
	Dialect
	args []any
}

func (q *query) text(value string) string { return "CAST(" + q.add(value) + " AS text)" }

func (q *query) add(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

func (q *query) indexed(moment string) string { return fmt.Sprintf(q.Indexed, moment) }

// between selects what follows the cursor in order of a time column, up to and
// including last unless that is zero. Each bound is given again as the index has it.
func (q *query) between(column string, after keystore.Cursor, last time.Time) string {
	from := q.add(q.Time(after.Time))
	where := fmt.Sprintf("(%s, id) > (%s, %s) AND %s >= %s", column, from, q.add(after.ID), q.indexed(column), q.indexed(from))
	if last.IsZero() {
		return where
	}
	to := q.add(q.Time(last))
	return where + fmt.Sprintf(" AND %s <= %s AND %s <= %s", column, to, q.indexed(column), q.indexed(to))
}

// head follows a WHERE clause, and keeps at least the first rows in order of a time column.
func (q *query) head(column string, limit int) string {
	return fmt.Sprintf(q.Head, q.indexed(column), q.add(limit))
}
