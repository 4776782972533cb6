package sandbox

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
)

// object is a JSON object whose members stay as the client wrote them.
type object map[string]json.RawMessage

// parseObject reads a request body. An empty one is an empty object.
func parseObject(body []byte) (o object, ok bool) {
	if len(body) == 0 {
		return object{}, true
	}
	err := json.Unmarshal(body, &o)
	return o, err == nil && o != nil
}

func field(body []byte, name string) string {
	o, _ := parseObject(body)
	return o.text(name)
}

// text returns a string member's value, any other as written, and "" for null or none.
func (o object) text(name string) string {
	var s string
	if raw := o[name]; raw != nil && json.Unmarshal(raw, &s) != nil {
		return string(raw)
	}
	return s
}

func (o object) setText(name, value string) { o[name] = encode(value) }

// number returns a member's value, or 0 if it is not a JSON number.
func (o object) number(name string) float64 {
	n, err := strconv.ParseFloat(string(o[name]), 64)
	if err != nil {
		return 0
	}
	return n
}

// matches reports whether o has every member in query, but for the one named except.
func (o object) matches(query url.Values, except string) bool {
	for name, values := range query {
		if name != except && !slices.Contains(values, o.text(name)) {
			return false
		}
	}
	return true
}

// positive validates that a member, if present, is a number above zero.
func positive(name string) func(object) string {
	return func(o object) string {
		if o[name] != nil && o.number(name) <= 0 {
			return name + " must be a number above zero."
		}
		return ""
	}
}

func encode[T string | object | []object | problemDetails](v T) []byte {
	data, _ := json.Marshal(v) // these types cannot fail: raw members have been parsed
	return data
}

// resourceID is shaped like a UUID, and the same on every run.
func resourceID(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

// resources holds what reads can find, under each label it is filed by, so
// that no lookup has to scan the rest.
type resources map[label][]object

// label names a group of resources: all of a kind in a salon, or those among
// them whose attribute has a value.
type label struct {
	kind             Kind
	salon            string
	attribute, value string
}

func (r resources) file(l label, o object) { r[l] = append(r[l], o) }

func (r resources) unfile(l label, o object) {
	r[l] = slices.DeleteFunc(r[l], func(other object) bool { return slices.Equal(other["id"], o["id"]) })
}
