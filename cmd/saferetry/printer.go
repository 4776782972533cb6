package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// printer is the only way to the terminal. Whatever it is given, it writes no
// control code but its own line ends.
type printer struct {
	w   io.Writer
	err error // of the first write that failed
}

func (p *printer) write(s string) {
	_, err := io.WriteString(p.w, s)
	p.err = cmp.Or(p.err, err)
}

// line prints exactly one line.
func (p *printer) line(format string, args ...any) {
	p.write(escape(fmt.Sprintf(format, args...)) + "\n")
}

// text prints several lines. It is not for stored text, which could forge one.
func (p *printer) text(s string) {
	for line := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(s, "\t", "  ")), "\n") {
		p.line("%s", line)
	}
}

// paragraph prints s in lines that fit a narrow terminal, the first after lead and
// the others aligned with it.
func (p *printer) paragraph(lead, s string) {
	const width = 78
	var words []string
	for _, word := range strings.Fields(escape(s)) {
		if len(words) > 0 && len(lead)+len(strings.Join(words, " "))+len(word) >= width {
			p.line("%s%s", lead, strings.Join(words, " "))
			lead, words = strings.Repeat(" ", len(lead)), nil
		}
		words = append(words, word)
	}
	p.line("%s%s", lead, strings.Join(words, " "))
}

// table prints rows in aligned columns.
func (p *printer) table(rows [][]string) {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	p.write(b.String())
}

// json prints v as one line of JSON, which decodes to the exact text.
func (p *printer) json(v any) {
	var encoded bytes.Buffer
	e := json.NewEncoder(&encoded)
	e.SetEscapeHTML(false)
	p.err = cmp.Or(p.err, e.Encode(v))
	var b strings.Builder
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) { // only a string can hold r
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	p.write(b.String() + "\n")
}

// escape spells out all that is not a visible character or a space: C0 and C1
// controls, bidi and other format characters, and bytes that are not UTF-8.
func escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// shellWord quotes s so that a command that we suggest can be pasted as it is.
func shellWord(s string) string {
	plain := func(r rune) bool {
		return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_/.:", r))
	}
	switch {
	case s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !plain(r) }):
		return s
	case escape(s) == s && !strings.ContainsAny(s, `'\`):
		return "'" + s + "'"
	}
	var b strings.Builder
	for _, c := range []byte(s) {
		if plain(rune(c)) {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\x%02x`, c)
		}
	}
	return "$'" + b.String() + "'"
}

// commandFor spells a subcommand for one operation.
func commandFor(name, id, flags string) string {
	words := []string{"saferetry", name, shellWord(id), flags}
	if strings.HasPrefix(id, "-") {
		words = []string{"saferetry", strings.TrimSpace(name + " " + flags), "--", shellWord(id)}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}
