package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"sync/atomic"
)

// answer suits every typed client, and is what each contender stores as the outcome.
const answer = `{"id":"3f8a1c52-7b1e-4c0d-9a55-0e6f2d9b7c41","status":"PENDING","amount_brl":150.00,"min_amount_usdt":27.35}`

// server is the provider. It remembers no key, so it costs every contender the same.
type server struct {
	*httptest.Server
	requests atomic.Int64
}

func newServer() *server {
	debug.SetGCPercent(1000) // on a heap this small, collecting would take cores from the contender
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		serve(w, r)
	}))
	return s
}

func serve(w http.ResponseWriter, r *http.Request) {
	size, err := io.Copy(io.Discard, r.Body)
	write := r.Method != http.MethodGet
	switch {
	case r.Header.Get("Authorization") == "" && r.Header.Get("X-Api-Key") == "":
		http.Error(w, "no credential", http.StatusUnauthorized)
	case err != nil, write && (size == 0 || r.Header.Get("Idempotency-Key") == ""):
		http.Error(w, "a write needs a key and a whole body", http.StatusBadRequest)
	default:
		w.Header().Set("Content-Type", "application/json")
		if write {
			w.WriteHeader(http.StatusCreated)
		}
		_, _ = io.WriteString(w, answer) // the client checks what it gets
	}
}
