package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqlstore"
)

const (
	arguments  = "($1, $2, $3, $4, $14, $5, $6, $7, $8, $9, $10, $11, $12, $13)"
	writeBatch = "SELECT saferetry_write_1" + arguments
	writeOne   = "SELECT saferetry_write_one_1" + arguments
)

var binaryFormat = []int16{pgx.BinaryFormatCode}

func (d *database) Commit(ctx context.Context, queued *sqlstore.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, sqlstore.BatchTimeout)
	defer cancel()
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	batch := queued.Wanted()
	if len(batch) == 0 {
		return nil
	}

	// pgx's own encoding of these arrays costs more than sealing the records does.
	p := paramsPool.Get().(*params)
	defer paramsPool.Put(p)
	query, lone := writeBatch, len(batch) == 1 && batch[0].Kind <= sqlstore.Update
	if lone {
		query = writeOne
	}
	p.encode(batch, lone)
	result := conn.Conn().PgConn().ExecParams(ctx, query, p.values[:], p.types[:], binaryFormat, nil).Read()
	if result.Err != nil {
		return classify(result.Err)
	}
	return outcomes(batch, result.Rows[0][0])
}

// outcomes reads the write functions' answer.
func outcomes(batch []*sqlstore.Write, letters []byte) error {
	if string(letters) == "all" {
		return nil
	} else if len(letters) != len(batch) {
		return fmt.Errorf("the write function answered %q to %d writes", letters, len(batch))
	}
	for i, w := range batch {
		switch letters[i] {
		case 'c':
			w.Err = keystore.ErrConflict
		case 'b':
			w.Err = sqlstore.ErrBusy
		}
	}
	return nil
}

// column is one argument of the write functions: its type alone and as an array,
// and a function that appends its binary value. Appending nothing to a time means NULL.
type column struct {
	one, many uint32
	put       func([]byte, *sqlstore.Write) []byte
}

type write = *sqlstore.Write

var columns = [...]column{
	{pgtype.Int2OID, pgtype.Int2ArrayOID, func(b []byte, w write) []byte { return append(b, 0, byte(w.Kind)) }},
	textColumn(func(w write) string { return w.ID }),
	{pgtype.Int8OID, pgtype.Int8ArrayOID, func(b []byte, w write) []byte { return binary.BigEndian.AppendUint64(b, uint64(w.Version)) }},
	timeColumn(true, func(w write) time.Time { return w.Created }),
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, func(b []byte, w write) []byte { return append(b, w.Replaces...) }},
	textColumn(func(w write) string { return w.Key }),
	textColumn(func(w write) string { return string(w.State) }),
	textColumn(func(w write) string { return w.Provider }),
	textColumn(func(w write) string { return w.Owner }),
	timeColumn(true, func(w write) time.Time { return w.Updated }),
	timeColumn(false, func(w write) time.Time { return w.KeyExpires }),
	timeColumn(false, func(w write) time.Time { return w.Due }),
	{pgtype.BoolOID, pgtype.BoolArrayOID, func(b []byte, w write) []byte {
		if w.Purged {
			return append(b, 1)
		}
		return append(b, 0)
	}},
	// The largest comes last, so that pgx's buffer grows to its size once.
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, func(b []byte, w write) []byte { return append(b, w.Sealed...) }},
}

func textColumn(field func(write) string) column {
	return column{pgtype.TextOID, pgtype.TextArrayOID, func(b []byte, w write) []byte { return append(b, field(w)...) }}
}

// timeColumn makes the zero time NULL, unless a value is required.
func timeColumn(required bool, field func(write) time.Time) column {
	const year2000 = 946_684_800_000_000 // PostgreSQL counts microseconds from there
	return column{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, func(b []byte, w write) []byte {
		if t := field(w); required || !t.IsZero() {
			return binary.BigEndian.AppendUint64(b, uint64(t.UnixMicro()-year2000))
		}
		return b
	}}
}

// params holds the arguments of one call, in PostgreSQL's binary format.
type params struct {
	buffer []byte
	values [len(columns)][]byte
	types  [len(columns)]uint32
}

var paramsPool = sync.Pool{New: func() any { return new(params) }}

func (p *params) encode(batch []*sqlstore.Write, lone bool) {
	size := 512
	for _, w := range batch {
		size += len(w.Sealed) + 320
	}
	b := slices.Grow(p.buffer[:0], size)
	for i, c := range columns {
		start := len(b)
		if lone {
			b, p.types[i] = c.put(b, batch[0]), c.one
		} else {
			b, p.types[i] = c.putArray(b, batch), c.many
		}
		if p.values[i] = b[start:]; c.isNull(len(b) - start) {
			p.values[i] = nil
		}
	}
	p.buffer = b
}

func (c column) isNull(size int) bool { return size == 0 && c.one == pgtype.TimestamptzOID }

func (c column) putArray(b []byte, batch []*sqlstore.Write) []byte {
	// One dimension, which may hold NULLs; the elements' type; its length; its first index.
	for _, n := range [...]uint32{1, 1, c.one, uint32(len(batch)), 1} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	for _, w := range batch {
		start := len(b) + 4
		b = c.put(append(b, 0xff, 0xff, 0xff, 0xff), w) // a length of -1 is NULL
		if size := len(b) - start; !c.isNull(size) {
			binary.BigEndian.PutUint32(b[start-4:], uint32(size))
		}
	}
	return b
}

// classify marks the errors that prove a rollback. Any other, such as a lost
// connection or a pooler's complaint, may have come after the commit.
func classify(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.SeverityUnlocalized != "ERROR" || len(e.Code) < 2 {
		return err
	}
	switch e.Code {
	case "55P03": // lock_not_available
		return sqlstore.RolledBack{Err: keystore.ErrUncommitted}
	case "40001", "40P01", "57014": // serialization_failure, deadlock_detected, query_canceled
		return sqlstore.RolledBack{Err: fmt.Errorf("%w: %w", sqlstore.ErrBusy, err)}
	}
	switch e.Code[:2] {
	case "22", "23", "54", "P0": // bad data, a constraint, a size limit, a trigger
		return sqlstore.RolledBack{Err: err}
	}
	return err
}
