package keystore

import (
	"fmt"
	"strings"
)

// State says what is known about an operation's effect. The values are part of
// the stored format.
type State string

// The states of an operation.
const (
	Prepared  State = "prepared"  // written with the order; no effect yet; will be sent
	Pending   State = "pending"   // may have happened; resending is safe
	Succeeded State = "succeeded" // happened
	Failed    State = "failed"    // proven to have had no effect
	Unknown   State = "unknown"   // may have happened; resending is unsafe or useless
)

// States lists every state, in the order of an operation's life.
func States() []State { return []State{Prepared, Pending, Unknown, Succeeded, Failed} }

// ParseState reads the name of a state, in any letter case.
func ParseState(name string) (State, error) {
	for _, s := range States() {
		if strings.EqualFold(strings.TrimSpace(name), string(s)) {
			return s, nil
		}
	}
	return "", fmt.Errorf("keystore: %q is not a state: use one of %v", name, States())
}

// Settled reports whether the outcome is known: Succeeded or Failed. An operation
// in any other state is open.
func (s State) Settled() bool { return s == Succeeded || s == Failed }

// Reason says why an operation is in its state, where the state alone does not.
// The values are part of the stored format.
type Reason string

// The reasons for Failed and Unknown, and for a success that the provider did not report itself.
const (
	Rejected          Reason = "rejected"           // Failed: the operation said no, and would again
	Refused           Reason = "refused"            // Failed: turned away before it ran, as by a 401
	Unavailable       Reason = "unavailable"        // Failed: the provider was busy or out of reach
	NeverSent         Reason = "never sent"         // Failed: prepared, and still unsent at Record.SendBy
	Resolved          Reason = "resolved"           // Succeeded or Failed: by Resolve or the reconciler
	Mismatch          Reason = "mismatch"           // Unknown: the provider knows the key from another request
	CannotTell        Reason = "cannot tell"        // Unknown: the provider says that it does not know
	KeyExpired        Reason = "key expired"        // Unknown: the provider may have forgotten the key
	CredentialChanged Reason = "credential changed" // Unknown: the key belongs to another credential
)
