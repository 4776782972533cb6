package provider

import (
	"cmp"
	"encoding/json"
	"strings"
)

// Problem is what an error body says. Members that are missing, or are not text,
// are empty.
type Problem struct {
	Code    string // "code"
	Type    string // "type"
	Title   string // "title", or else "error" or "message"
	TraceID string // "traceId"
}

// ParseProblem reads an RFC 9457 problem, or a plain JSON error, whatever its media
// type. Anything else gives the zero Problem.
func ParseProblem(body []byte) Problem {
	m := readMembers(body)
	return Problem{Code: m.Code, Type: m.Type, Title: cmp.Or(m.Title, m.Error, m.Message), TraceID: m.TraceID}
}

// HasCode reports whether the problem's code, or the last part of its type, is
// code. Letter case is ignored, and "-" equals "_".
func (p Problem) HasCode(code string) bool {
	kind := strings.TrimRight(p.Type, "/")
	kind = kind[strings.LastIndexAny(kind, "/#:")+1:]
	code = foldCode(code)
	return foldCode(p.Code) == code || foldCode(kind) == code
}

func foldCode(code string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(code)), "-", "_")
}

type members struct{ Code, Type, Title, Error, Message, TraceID string }

func readMembers(body []byte) (m members) {
	// Unmarshal fills nothing from bad JSON, and skips a member of another type.
	_ = json.Unmarshal(body, &m)
	return m
}

// mentions reports whether the body holds the text, in any letter case.
func mentions(a Answer, text string) bool {
	return strings.Contains(foldCode(string(a.Body)), foldCode(text))
}
