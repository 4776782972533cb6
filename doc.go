// Package saferetry sends HTTP requests that move money or make bookings with at
// most one effect per operation, and an outcome you can act on.
//
// Each business operation has an ID of your choosing, such as "order-42/charge".
// saferetry gives it one idempotency key, stores the key and the request before
// sending, and replays the same bytes until the provider's answer is clear.
// Repeating a call with the same ID is always safe, from any process.
//
// There are three ways in:
//
//   - [NewPayments], [NewPayouts] and [NewAppointments] are typed clients for
//     Vellus, Xfin and Pega Vez.
//   - [NewTransport] is an [net/http.RoundTripper] for any client and any API that
//     takes an idempotency key; [WithOperation] names the operation.
//   - [Transport.Prepare] stores an operation in the transaction that stores your
//     order, and [Transport.Recover] finishes what a crash left.
//
// A success means that it happened, and [ErrFailed] that it did not. Any other
// error means that it may have: see [ErrPending] and [ErrUnknown].
package saferetry
