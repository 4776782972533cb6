package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode"
)

const maxBodyBytes = 4 << 10

var validID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// routes has the customer choose the order's ID, which makes a request safe to repeat.
func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /orders/{id}", s.serve(func(ctx context.Context, id string, _ io.Reader) (order, error) {
		return s.load(ctx, id)
	}))
	mux.Handle("PUT /orders/{id}", s.serve(func(ctx context.Context, id string, body io.Reader) (order, error) {
		w, err := readWish(body)
		if err != nil {
			return order{}, fmt.Errorf("%w: %w", errBadRequest, err)
		}
		return s.place(ctx, id, w)
	}))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

var errBadRequest = errors.New("bad request")

// serve answers with the order: 202 while its outcome is open, and then 200.
func (s *shop) serve(do func(ctx context.Context, id string, body io.Reader) (order, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		if !validID.MatchString(id) {
			http.Error(w, "an order's ID is 1 to 64 letters, digits, _ or -", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), 4*s.settings.timeout)
		defer cancel()
		switch o, err := do(ctx, id, r.Body); {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			if o.Status == pending || o.Status == unknown {
				w.WriteHeader(http.StatusAccepted)
			}
			_ = json.NewEncoder(w).Encode(o) // the customer has left
		case errors.Is(err, errBadRequest):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, errNoOrder):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.Is(err, errOtherOrder), errors.Is(err, errCouponSpent):
			http.Error(w, err.Error(), http.StatusConflict)
		default: // even a commit that reports an error may have landed
			s.log.Error("request failed", "order", id, "error", err)
			http.Error(w, "the order may have been taken: repeat this request, with the same ID", http.StatusServiceUnavailable)
		}
	}
}

func readWish(body io.Reader) (wish, error) {
	var w wish
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&w); err != nil {
		return w, err
	}
	w.Customer, w.Coupon = strings.TrimSpace(w.Customer), strings.ToUpper(strings.TrimSpace(w.Coupon))
	switch {
	case w.Customer == "":
		return w, errors.New("give a customer")
	case len(w.Customer) > 100 || len(w.Coupon) > 100 || strings.ContainsFunc(w.Customer+w.Coupon, unicode.IsControl):
		return w, errors.New("a customer or a coupon is one line of up to 100 bytes")
	case w.Amount < 0 || (w.Amount == 0) == (w.StartsAt == ""):
		return w, errors.New("give either an amount above zero or startsAt")
	case w.StartsAt == "":
		return w, nil
	}
	start, err := time.Parse(time.RFC3339, w.StartsAt)
	if err != nil {
		return w, errors.New("give startsAt as in 2030-01-31T10:00:00-03:00")
	}
	w.StartsAt = start.UTC().Format(time.RFC3339)
	return w, nil
}
