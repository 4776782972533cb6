package keystore

import (
	"encoding/binary"
	"math"
	"net/http"
	"time"
)

// formatVersion names the layout below and the envelope in codec.go. Any change
// to either needs a new version, and a reader for every earlier one.
const formatVersion = 1

// layout visits every field of r but its ID, in stored order. Writing and reading
// share it, so they cannot drift apart. The format is binary because JSON would
// rewrite header values that are not UTF-8.
func layout(w *wire, r *Record) {
	text(w, &r.Key)
	text(w, &r.State)
	number(w, &r.Version)
	text(w, &r.Reason)
	for _, s := range [...]*string{&r.Provider, &r.BaseURL, &r.Account, &r.Owner, &r.Request.Method, &r.Request.URL} {
		text(w, s)
	}
	for _, t := range [...]*time.Time{
		&r.Created, &r.Updated, &r.FirstSent, &r.KeyExpires, &r.SendBy,
		&r.NotBefore, &r.LeaseUntil, &r.UnclearAt, &r.Due, &r.Recovery.HeldUntil,
	} {
		w.time(t)
	}
	answered := r.Response != nil
	for _, b := range [...]*bool{
		&answered, &r.Purged, &r.KeyAdopted, &r.Recovery.Anonymous, &r.Recovery.Watched, &r.Recovery.Owed, &r.Recovery.Reconcile,
	} {
		w.flag(b)
	}
	number(w, &r.Attempts)
	number(w, &r.Recovery.Pauses)
	w.digest(&r.Fingerprint)
	w.digest(&r.ScopeHash)
	w.texts(&r.RetiredKeys)
	for i := range list(w, &r.History) {
		e := &r.History[i]
		w.time(&e.At)
		number(w, &e.Attempt)
		number(w, &e.Status)
		for _, s := range [...]*string{&e.Error, &e.Verdict, &e.By, &e.Note} {
			text(w, s)
		}
	}
	w.header(&r.Request.Header)
	w.body(&r.Request.Body)
	if !answered {
		return
	}
	if w.reading {
		r.Response = new(Response)
	}
	number(w, &r.Response.StatusCode)
	w.flag(&r.Response.Truncated)
	w.header(&r.Response.Header)
	w.body(&r.Response.Body)
}

// encode appends r to dst.
func encode(dst []byte, r *Record) []byte {
	w := wire{data: dst}
	layout(&w, r)
	return w.data
}

// sizeHint is room enough for most records, so that large bodies are copied once.
func sizeHint(r *Record) int {
	n := 640 + len(r.Request.URL) + len(r.Request.Body) + 48*len(r.History)
	if r.Response != nil {
		n += len(r.Response.Body) + 48*len(r.Response.Header)
	}
	return n
}

// decode is the reverse of encode. The record's bodies point into data.
func decode(id string, data []byte) (Record, error) {
	r := Record{ID: id}
	w := wire{data: data, reading: true}
	layout(&w, &r)
	if w.broken || len(w.data) > 0 {
		return Record{}, ErrDamaged
	}
	return r, nil
}

// wire appends values to data or, when reading, takes them from its front.
type wire struct {
	data            []byte
	reading, broken bool
}

func (w *wire) fail() { w.data, w.broken = nil, true }

func number[T int | int64](w *wire, v *T) {
	if !w.reading {
		w.data = binary.AppendVarint(w.data, int64(*v))
		return
	}
	n, size := binary.Varint(w.data)
	if size <= 0 {
		w.fail()
		return
	}
	*v, w.data = T(n), w.data[size:]
}

// length writes n, or reads a length. Every element takes a byte at least, so a
// length beyond the remaining data is damage, and allocates nothing.
func (w *wire) length(n int) int {
	number(w, &n)
	if w.reading && (n < 0 || n > len(w.data) || w.broken) {
		w.fail()
		return 0
	}
	return n
}

// take reads a length and that many bytes; nil for none.
func (w *wire) take() (b []byte) {
	if n := w.length(0); n > 0 {
		b, w.data = w.data[:n:n], w.data[n:]
	}
	return b
}

func put[T string | []byte](w *wire, v T) {
	w.data = append(binary.AppendVarint(w.data, int64(len(v))), v...)
}

func text[T ~string](w *wire, s *T) {
	if w.reading {
		*s = T(w.take())
	} else {
		put(w, string(*s))
	}
}

func (w *wire) body(b *[]byte) {
	if w.reading {
		*b = w.take()
	} else {
		put(w, *b)
	}
}

func (w *wire) digest(d *[32]byte) {
	if !w.reading {
		put(w, d[:])
	} else if copy(d[:], w.take()) != len(d) {
		w.fail()
	}
}

func (w *wire) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	if number(w, &n); w.reading {
		*b = n != 0
	}
}

// time keeps nanoseconds since 1970, which span the years 1678 to 2262; a time outside
// is stored as the nearer end. The zero time is 0, so 1970 itself gains a nanosecond.
func (w *wire) time(t *time.Time) {
	var n int64
	switch {
	case t.IsZero():
	case t.Unix() >= math.MaxInt64/int64(time.Second):
		n = math.MaxInt64
	case t.Unix() <= math.MinInt64/int64(time.Second):
		n = math.MinInt64
	case t.UnixNano() == 0:
		n = 1
	default:
		n = t.UnixNano()
	}
	if number(w, &n); w.reading && n != 0 {
		*t = time.Unix(0, n).UTC()
	}
}

// list writes or reads the length of *s, and returns it.
func list[T Entry | string](w *wire, s *[]T) int {
	n := w.length(len(*s))
	if w.reading && n > 0 {
		*s = make([]T, n)
	}
	return n
}

func (w *wire) texts(s *[]string) {
	for i := range list(w, s) {
		text(w, &(*s)[i])
	}
}

func (w *wire) header(h *http.Header) {
	n := w.length(len(*h))
	if !w.reading {
		for name, values := range *h {
			put(w, name)
			w.texts(&values)
		}
		return
	}
	if n > 0 {
		*h = make(http.Header)
	}
	for range n {
		var values []string
		name := string(w.take())
		w.texts(&values)
		(*h)[name] = values
	}
}
