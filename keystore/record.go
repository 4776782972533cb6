package keystore

import (
	"net/http"
	"time"
)

// Record is all that is known about one operation. It never holds a credential.
//
// Durable stores keep the fields of [Summary] readable and seal the whole record
// with a [Codec], so a store needs no knowledge of the other fields.
type Record struct {
	ID, Key string
	State   State
	Version int64 // 1 when first saved, then one more with each save

	Reason   Reason
	Provider string // the profile's name
	BaseURL  string
	Account  string
	Owner    string // a digest of Provider, BaseURL and Account: who may send this operation

	Request  Request   // its body is erased once the operation is settled
	Response *Response // the answer behind the state; while open, the last one; nil if none
	Attempts int       // under all keys
	History  []Entry   // the latest attempts and resolutions, oldest first

	Created    time.Time // never changes
	Updated    time.Time
	FirstSent  time.Time // of Key; zero if Key was never sent
	KeyExpires time.Time // when resending under Key stops being safe
	SendBy     time.Time // for a prepared operation, when it fails if still unsent
	NotBefore  time.Time // the provider's Retry-After: nobody sends earlier
	LeaseUntil time.Time // until when the current sender is left alone
	UnclearAt  time.Time // when the last attempt without a clear answer ended, or will at the latest
	Due        time.Time // when recovery next has work here; zero for never

	Fingerprint [32]byte // SHA-256 over account, method, URL and body
	ScopeHash   [32]byte // salted SHA-256 of the headers that scope Key
	RetiredKeys []string // earlier keys, never to be sent again
	KeyAdopted  bool     // the caller chose Key, so it may have a history elsewhere

	Recovery Recovery
	Purged   bool // a tombstone: only the proof of success is left
}

// Request is the frozen request of an operation.
type Request struct {
	Method, URL string
	Header      http.Header // only the headers that belong to the body or the profile
	Body        []byte
}

// Response is a provider's answer.
type Response struct {
	StatusCode int
	Header     http.Header
	Body       []byte
	Truncated  bool // Body is only the start of what the provider sent
}

// Entry is one line of an operation's history: an attempt, or a resolution.
type Entry struct {
	At      time.Time
	Attempt int    // the attempt's number; zero for a resolution
	Status  int    // the HTTP status; zero if there was no answer
	Error   string // why there was no complete answer
	Verdict string // what it meant; empty for an attempt whose end nobody recorded
	By      string // who resolved the operation
	Note    string // and why
}

// Recovery is what recovery workers keep between their visits to an operation.
type Recovery struct {
	Anonymous bool      // sent without an ID or key: never resent by recovery
	Watched   bool      // the handler hears of each outcome
	Owed      bool      // the handler has yet to accept the current outcome
	Reconcile bool      // the reconciler has yet to answer
	Pauses    int       // visits that did not finish the work; pauses grow with it
	HeldUntil time.Time // until when one worker's handler has the operation to itself
}

// Summary is the part of a record that is readable without the secret. Stores
// may round its times down to the microsecond.
type Summary struct {
	ID, Key    string
	State      State
	Version    int64
	Provider   string
	Owner      string
	Created    time.Time
	Updated    time.Time
	KeyExpires time.Time
	Due        time.Time
	Purged     bool
}

// Revision grows with every save under the ID. Unlike Version, it does not start
// again when a failure is purged and its ID is used anew. Keep it with your copy of
// the outcome, to tell a newer record from an older one.
func (r *Record) Revision() int64 { return r.Created.UnixMicro() + r.Version }

// Summary returns the readable part of r.
func (r *Record) Summary() Summary {
	return Summary{
		ID: r.ID, Key: r.Key, State: r.State, Version: r.Version, Provider: r.Provider, Owner: r.Owner,
		Created: r.Created, Updated: r.Updated, KeyExpires: r.KeyExpires, Due: r.Due, Purged: r.Purged,
	}
}
