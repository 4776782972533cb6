package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// Problem is what an error body says. Members that are missing, or are not text,
// are empty.
type Problem struct {
	Code    string // "code", or else "errorCode"
	Type    string // "type", or else "errorType"
	Title   string // "title", or else "error" or "message"
	TraceID string // "traceId"
}

// ParseProblem reads an RFC 9457 problem, or a plain JSON error, whatever its media
// type. It also looks inside an "error" object. Anything else gives the zero Problem.
func ParseProblem(body []byte) Problem {
	var wrapper struct{ Error members }
	decode(body, &wrapper)
	m, inner := readMembers(body), wrapper.Error
	return Problem{
		Code:    cmp.Or(m.Code, m.ErrorCode, inner.Code),
		Type:    cmp.Or(m.Type, m.ErrorType, inner.Type),
		Title:   cmp.Or(m.Title, m.Error, m.Message, inner.Title, inner.Message),
		TraceID: cmp.Or(m.TraceID, inner.TraceID),
	}
}

// HasCode reports whether the problem's code, or the last part of its type, is
// code. Letter case is ignored, and "-" equals "_". No problem has the empty code.
func (p Problem) HasCode(code string) bool {
	kind := strings.TrimRight(p.Type, "/")
	kind = kind[strings.LastIndexAny(kind, "/#:")+1:]
	code = foldCode(code)
	return code != "" && (foldCode(p.Code) == code || foldCode(kind) == code)
}

func foldCode(code string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(code)), "-", "_")
}

type members struct{ Code, ErrorCode, Type, ErrorType, Title, Error, Message, TraceID string }

func readMembers(body []byte) (m members) {
	decode(body, &m)
	return m
}

// decode fills nothing from bad JSON, and skips a member of another type.
func decode[T any](body []byte, into *T) { _ = json.Unmarshal(trim(body), into) }

// trim removes white space and a byte order mark, which encoding/json refuses.
func trim(body []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))) }

// mentions reports whether the body holds the text, in any letter case.
func mentions(a Answer, text string) bool {
	return strings.Contains(foldCode(string(a.Body)), foldCode(text))
}
