package main

import (
	"cmp"
	"net/http"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// step is one thing for the operator to know or do.
type step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// recoveryLag is how late recovery may be before the advice doubts that it runs.
const recoveryLag = time.Minute

// advise says what to do about an operation.
func advise(r *keystore.Record, now time.Time) (steps []step) {
	switch r.State {
	case keystore.Succeeded:
		how := "the provider accepted it"
		if r.Reason == keystore.Resolved {
			how = "it was recorded as having happened, by hand or by the reconciler"
		}
		steps = []step{{Text: "Nothing: " + how + ", and it is never sent again. For what became of it since, such as whether the money arrived, ask the provider."}}
	case keystore.Failed:
		steps = []step{{Text: failures[r.Reason]}}
	case keystore.Prepared:
		steps = append(sending(r, now), step{
			Text:    "If it is still unsent at " + dated(r.SendBy, now) + ", it fails. To cancel it now:",
			Command: commandFor("resolve", r.ID, `--did-not-happen --note "..."`),
		})
	case keystore.Pending:
		if steps = sending(r, now); !now.Before(r.KeyExpires) {
			steps = byHand(r, keystore.KeyExpired, now)
		}
	case keystore.Unknown:
		steps = byHand(r, r.Reason, now)
	}
	if !r.Due.IsZero() && now.Sub(r.Due) > recoveryLag {
		steps = append(steps, step{Text: "Recovery has had work here since " + dated(r.Due, now) + ". Check that the application runs Recover for this provider, base URL and account."})
	} else if r.Recovery.Owed {
		steps = append(steps, step{Text: "The application's Recover handler has yet to accept this outcome, so its order may not show it. If that lasts, read the application's log."})
	}
	return steps
}

var failures = map[keystore.Reason]string{
	keystore.Rejected:    "The provider said no, and the same request gets the same answer. The application may send a corrected one under this ID. show --bodies gives the provider's words.",
	keystore.Refused:     "The provider turned the request away before running it. Fix the cause, such as the credential; the application may then repeat the call.",
	keystore.Unavailable: "The provider was busy or out of reach. The application may repeat the call.",
	keystore.NeverSent:   "It was prepared, but not sent in time. Check that Recover runs; the application may repeat the call.",
	keystore.Resolved:    "It was resolved as not having happened. If the application repeats the call, it is sent under a new key.",
}

var unknowns = map[keystore.Reason]string{
	keystore.CannotTell:        "The provider could not say what became of it, and asking again will not help.",
	keystore.KeyExpired:        "Its key is too old: the provider may have forgotten it, so resending could act twice.",
	keystore.CredentialChanged: "It was sent with a credential that the application no longer uses. Under another one the provider would not know the key, and could act twice.",
	keystore.Mismatch:          "The provider knows its key from another request. Find out which request that was, and whether it did what this one was to do.",
}

// whereToLook follows each provider's own page.
var whereToLook = map[string]string{
	"vellus": "Ask Vellus support, with the key, the times and any trace ID. The acquirer may have moved the money even if GET /v2/payment/transactions does not show it, " +
		"so finding it there proves that it happened, but only support can say that it did not.",
	"pegavez": "Look for it at Pega Vez: list that day's appointments, or search for the customer by phone. show --bodies gives the request. " +
		"If it is not there, Pega Vez allows another try under a new key.",
	"xfin": "Ask Xfin whether a payout has this key, or this amount and Pix key: its page offers no look-up. show --bodies gives the request. " +
		"A payout in any status, PENDING included, has happened.",
}

const lookAnywhere = "Look for it in the provider's dashboard or API, or ask its support, with the key and the times. show --bodies gives the request."

// sending is the advice for an operation that can be sent.
func sending(r *keystore.Record, now time.Time) (steps []step) {
	switch {
	case now.Before(r.LeaseUntil):
		return []step{{Text: "A sender is at work on it. Look again in a minute."}}
	case now.Before(r.NotBefore):
		steps = []step{{Text: "The provider asked for no retry before " + dated(r.NotBefore, now) + "."}}
	case r.Response != nil && (r.Response.StatusCode == http.StatusUnauthorized || r.Response.StatusCode == http.StatusForbidden):
		steps = []step{{Text: "The provider refused the credential. It cannot finish until that is put right."}}
	}
	who := "The application's Recover sends it, and so does a repeat of the call."
	if r.Recovery.Anonymous {
		who = "It was sent without an operation ID, so Recover leaves it alone: its caller may have repeated it under another key. Rule that out first."
	}
	return append(steps, resumeStep(r, who, "To send it now, with the application's credential in "))
}

// resumeStep offers resume only where it would work.
func resumeStep(r *keystore.Record, text, offer string) step {
	if err := resendable(r); err != nil {
		return step{Text: joinSet(" ", text, "This command cannot send it: "+err.Error()+".")}
	}
	return step{joinSet(" ", text, offer+credentialVariable(r.Provider)+":"), commandFor("resume", r.ID, "")}
}

// byHand is the advice for an operation that a person must settle.
func byHand(r *keystore.Record, why keystore.Reason, now time.Time) []step {
	steps := []step{{Text: joinSet(" ", unknowns[why], "Do not send it again under another ID.")}}
	if why == keystore.CredentialChanged && now.Before(r.KeyExpires) {
		steps = append(steps, resumeStep(r, "If the old credential still works, that settles it.", "Put it in "))
	}
	return append(steps,
		step{Text: cmp.Or(whereToLook[r.Provider], lookAnywhere)},
		step{"If it happened:", commandFor("resolve", r.ID, `--happened --note "..."`)},
		step{"If it certainly did not:", commandFor("resolve", r.ID, `--did-not-happen --note "..."`)},
		step{Text: "If you cannot tell, leave it: nothing is sent meanwhile."},
	)
}
