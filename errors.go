package saferetry

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// The outcomes. An [*Error] matches at most one of them, with [errors.Is]. An error
// that matches none says nothing against an effect: treat it as "may have happened".
var (
	// ErrFailed means that there was no effect. The ID may be used again, also with
	// a corrected request.
	ErrFailed = errors.New("saferetry: it did not happen")

	// ErrPending means that it may have happened. Repeating the call, with the same ID
	// or else the same key, is safe; or let Recover finish it.
	ErrPending = errors.New("saferetry: it may have happened; repeating the call is safe")

	// ErrUnknown means that it may have happened, and that repeating the call will
	// not settle it, or is unsafe.
	ErrUnknown = errors.New("saferetry: it may have happened; repeating the call will not settle it")
)

// The causes, matched beside the outcome.
var (
	// ErrMismatch means that the ID, or at the provider the key, belongs to another
	// request. Found locally, it comes with no outcome, and Error.State is the state
	// of that other request.
	ErrMismatch = errors.New("saferetry: the ID or key belongs to another request")

	// ErrKeyExpired means that the provider may have forgotten the key, so that
	// resending could act twice.
	ErrKeyExpired = errors.New("saferetry: the key has expired")

	// ErrCredentialChanged means that the key belongs to another credential. A call
	// with that credential can still finish the operation.
	ErrCredentialChanged = errors.New("saferetry: the credential has changed")

	// ErrInvalid means that this call was refused for its input, with nothing stored
	// or sent. It comes with no outcome, since an earlier call may have used the ID.
	ErrInvalid = errors.New("saferetry: invalid input")
)

// ErrTruncated ends the body of an answer that was cut at [Config.MaxResponseBytes].
// The outcome stands.
var ErrTruncated = errors.New("saferetry: the answer was cut at Config.MaxResponseBytes")

// Error says what is known of a call that gave no result. Match its outcome and
// causes with [errors.Is], and get the provider's last error with [errors.As] and
// [*APIError]. Its text holds no credential, query or request body.
type Error struct {
	Info
	Response *keystore.Response // the provider's last complete answer, if any
	Err      error              // what stopped the call, if not the answer itself

	subject    string
	outcome    error
	cause      error
	reason     keystore.Reason
	anonymous  bool
	namedByKey bool
	attempted  bool // this call made an attempt
	foreign    bool
}

// operationSubject is how an Error names an operation.
func operationSubject(id string) string { return fmt.Sprintf("operation %q", id) }

func invalid(err error) *Error { return &Error{Err: err, cause: ErrInvalid} }

// Is matches the outcome, the causes and whatever Err matches. There is no Unwrap,
// because Err may hold the outcome of some other call, made by a callback.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrFailed, ErrPending, ErrUnknown:
		return target == e.outcome
	case ErrMismatch:
		return target == e.cause || e.reason == keystore.Mismatch
	case ErrKeyExpired:
		return e.reason == keystore.KeyExpired
	case ErrCredentialChanged:
		return e.reason == keystore.CredentialChanged
	case ErrInvalid:
		return target == e.cause
	}
	return errors.Is(e.Err, target)
}

// As finds the provider's last error, or a type within Err.
func (e *Error) As(target any) bool {
	if api, ok := target.(**APIError); ok {
		*api = apiError(e.Response)
		return *api != nil
	}
	return errors.As(e.Err, target)
}

// Timeout reports whether the last attempt, or the caller's deadline, timed out.
func (e *Error) Timeout() bool { return timedOut(e.Err) }

func timedOut(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			if timedOut(part) {
				return true
			}
		}
	}
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// Error names the operation, says what is known, and says what to do next.
func (e *Error) Error() string {
	if errors.Is(e.cause, ErrInvalid) {
		return "saferetry: nothing was stored or sent: " + oneLine(e.Err)
	}
	known, advice := e.explain()
	parts := []string{"saferetry: " + e.subject + " " + known}
	if e.outcome != nil && e.Attempts > 1 {
		parts[0] += fmt.Sprintf(" (%d attempts)", e.Attempts)
	}
	if api := apiError(e.Response); api != nil {
		parts = append(parts, api.Error())
	} else if e.Response != nil {
		parts = append(parts, fmt.Sprintf("the last answer had status %d", e.Response.StatusCode))
	}
	if e.Err != nil {
		parts = append(parts, oneLine(e.Err))
	}
	if advice != "" {
		parts = append(parts, advice)
	}
	return strings.Join(parts, "; ")
}

func (e *Error) explain() (known, advice string) {
	const byHand = "check with the provider, then record the result with Resolve"
	var when string
	if time.Until(e.RetryAt) > 2*time.Second {
		when = " from " + e.RetryAt.Format(time.RFC3339)
	}
	switch failed, pending := errors.Is(e, ErrFailed), errors.Is(e, ErrPending); {
	case e.foreign:
		return "belongs to another provider, base URL or account, and is " + string(e.State), "use that one's client, or another ID"
	case errors.Is(e.cause, ErrMismatch):
		return "already names a different request, which is " + string(e.State), "nothing was sent: Resume gives that request's outcome, and a new operation needs a new ID"
	case e.outcome == nil:
		return "gave no result", ""
	case failed && e.reason == keystore.Rejected:
		return "was rejected, with no effect", "the ID may be used again with a corrected request"
	case failed && e.reason == keystore.NeverSent:
		return "did not happen: it was prepared, but could not be sent in time", "it may be tried again"
	case failed:
		return "did not happen", "it may be tried again" + when
	case pending && !e.attempted && errors.Is(e.Err, keystore.ErrUncommitted):
		return "was not sent by this call", ""
	case pending && e.namedByKey:
		return "may have happened", "repeat the call only with the same key, which an SDK may not do, or Resume this ID"
	case pending && e.State == keystore.Prepared:
		return "is prepared and will be sent", "repeat the call" + when + ", or let Recover finish it"
	case pending && e.State == keystore.Pending:
		return "may have happened", "repeat the call with the same ID" + when + ", or let Recover finish it"
	case pending:
		return "may have happened", "repeat the call with the same ID"
	case e.reason == keystore.KeyExpired:
		return "may have happened, and its key is too old to resend", byHand
	case e.reason == keystore.CredentialChanged:
		return "may have happened under another credential", "repeat the call with that credential, or " + byHand
	case e.reason == keystore.Mismatch:
		return "may have happened: the provider knows its key from another request", byHand
	case e.reason != "":
		return "may have happened, and the provider cannot tell", byHand
	case e.anonymous:
		return "may have happened", "do not repeat the call, which would get a new key: finish it with Resume and this ID"
	}
	return "may have happened", "it takes no key, so check with the provider before repeating it"
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// recoverAs turns a panic into an error. It must be deferred directly.
func recoverAs(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
