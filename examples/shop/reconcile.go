package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

// appointment is the part of an appointment that the shop reads.
type appointment struct {
	StartsAt  time.Time `json:"startsAt"`
	Reference string    `json:"reference"`
}

// findBooking is the reconciler. When Pega Vez cannot tell whether it booked, its page
// says to look through the day's appointments.
//
// The page gives neither the path of that list nor its fields; these are the sandbox's.
// Against the real API, read every page of the list: "absent" fails the order.
func (s *shop) findBooking(ctx context.Context, r keystore.Record) (saferetry.Resolution, error) {
	var wanted appointment
	if err := json.Unmarshal(r.Request.Body, &wanted); err != nil {
		return saferetry.Resolution{}, err
	}
	sentTo, err := url.Parse(r.Request.URL)
	if err != nil {
		return saferetry.Resolution{}, err
	}
	salon, day := path.Base(path.Dir(sentTo.EscapedPath())), wanted.StartsAt.Format(time.DateOnly)
	list, err := s.appointments.Do(ctx, "", saferetry.Call{
		Method: http.MethodGet,
		Path:   "/api/salons/" + salon + "/appointments",
		Query:  url.Values{"date": {day}},
	})
	if err != nil {
		return saferetry.Resolution{}, err
	}
	var all []json.RawMessage
	if err := list.Decode(&all); err != nil {
		return saferetry.Resolution{}, err
	}
	for _, resource := range all {
		var found appointment
		if err := json.Unmarshal(resource, &found); err != nil {
			return saferetry.Resolution{}, fmt.Errorf("read the appointments of %s: %w", day, err)
		}
		if found.Reference == wanted.Reference {
			return saferetry.Resolution{Finding: saferetry.Happened, Resource: resource, Note: "listed on " + day}, nil
		}
	}
	return saferetry.Resolution{Finding: saferetry.DidNotHappen, Note: "not listed on " + day}, nil
}
