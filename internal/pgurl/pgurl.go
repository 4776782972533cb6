// Package pgurl catches a slip in a PostgreSQL URL that would put its password in error messages.
package pgurl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Check fails if a wrong separator has made a password part of a setting that errors quote.
func Check(c *pgconn.Config) error {
	quoted := fmt.Sprint(c.Host, c.User, c.Database, c.RuntimeParams)
	for _, fallback := range c.Fallbacks {
		quoted += fallback.Host
	}
	if strings.Contains(strings.ToLower(quoted), "password=") {
		return errors.New(`the PostgreSQL URL has "password=" inside another part: put ? before its first parameter, and & before each later one`)
	}
	return nil
}
