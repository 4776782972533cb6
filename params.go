package saferetry

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strings"
)

// Fields holds JSON members that a provider's page leaves undocumented. They are
// encoded in order of name, so equal fields always give equal bytes.
type Fields map[string]any

// jsonCall makes a call whose body holds the typed members that are not empty text,
// and the extra ones. With no member at all there is no body.
func jsonCall(method, path string, typed, extra Fields) (Call, error) {
	for name := range extra {
		for taken := range typed {
			if strings.EqualFold(name, taken) {
				return Call{}, fmt.Errorf("the member %q has a typed field: take it out of Extra", name)
			}
		}
	}
	members := make(Fields, len(typed)+len(extra))
	for name, value := range typed {
		if value != "" {
			members[name] = value
		}
	}
	maps.Copy(members, extra)
	if len(members) == 0 {
		return Call{Method: method, Path: path}, nil
	}
	body, err := json.Marshal(members)
	if err != nil {
		return Call{}, fmt.Errorf("encode Extra: %w", err)
	}
	return Call{Method: method, Path: path, Body: body}, nil
}

// segment escapes a path parameter.
func segment(name, value string) (string, error) {
	if value = strings.TrimSpace(value); value == "" || isDots(value) {
		return "", fmt.Errorf("%s is %q, which cannot name a resource", name, value)
	}
	return url.PathEscape(value), nil
}
