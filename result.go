package saferetry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/saferetry/saferetry/keystore"
)

// Result is a success: the provider accepted the request. For an operation it is a
// copy of the first answer, and does not follow the resource's later life.
type Result struct {
	Info
	StatusCode int
	Header     http.Header
	Location   string
	Body       json.RawMessage // the whole answer, with the members that have no typed field

	// DecodeErr says why typed fields are missing, as when the body was cut, purged
	// or not of the expected shape. The call succeeded all the same.
	DecodeErr error
}

// Decode unmarshals the answer into v, as [json.Unmarshal] does. An error here
// changes nothing about the outcome.
func (r *Result) Decode(v any) error {
	var err error
	switch {
	case errors.Is(r.DecodeErr, ErrTruncated):
		err = ErrTruncated
	case r.Purged:
		err = errors.New("it was purged from the store")
	case len(r.Body) == 0:
		err = errors.New("it has no body")
	default:
		err = json.Unmarshal(r.Body, v)
	}
	if err != nil {
		return fmt.Errorf("saferetry: the call succeeded, but its answer cannot be decoded: %w", err)
	}
	return nil
}

// result gives a success as a Result, and a failed operation's answer as an error.
func result(r reply, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	answer := r.response
	if r.info.State == keystore.Failed {
		return nil, &Error{Info: r.info, Response: answer, subject: operationSubject(r.info.ID), outcome: ErrFailed, reason: r.reason}
	}
	res := &Result{Info: r.info, StatusCode: answer.StatusCode, Header: answer.Header, Location: answer.Header.Get("Location"), Body: answer.Body}
	if answer.Truncated {
		res.DecodeErr = ErrTruncated
	}
	return res, nil
}
