package provider

import "testing"

func TestStripe(t *testing.T) {
	const (
		declined = `{"error":{"type":"card_error","code":"card_declined"}}`
		invalid  = `{"error":{"type":"invalid_request_error"}}`
		fault    = `{"error":{"type":"api_error"}}`
	)
	retry, stop := header("Stripe-Should-Retry", "true"), header("stripe-should-retry", "False")
	judge(t, Stripe(),
		is(Done, "a replay", 200, `{"id":"pi_1"}`, replayed, stop),
		is(Rejected, "a decline", 402, declined, stop, inDoubt),
		is(Rejected, "a stored 400", 400, invalid, replayed),
		is(Rejected, "a stored 409", 409, invalid, replayed),
		is(Refused, "a 400 may come before the key", 400, invalid, stop, inDoubt),
		is(Refused, "a proxy's 402", 402, page),
		is(InProgress, "key in use", 409, `{"error":{"type":"idempotency_error","code":"idempotency_key_in_use"}}`, replayed),
		is(InProgress, "any unmarked 409", 409, `{"error":{"type":"idempotency_error"}}`, stop),
		is(Mismatch, "other parameters", 400, `{"error":{"type":"idempotency_error"}}`),
		is(Busy, "lock timeout", 429, `{"error":{"code":"lock_timeout"}}`, retry),
		is(Unclear, "a retryable 4xx", 402, declined, retry),
		is(Unclear, "a first 500", 500, fault),
		is(Unclear, "a retryable 503", 503, fault, retry),
		is(Unclear, "a dependency failed", 424, invalid),
		is(CannotTell, "a stored failed dependency", 424, invalid, replayed),
		is(CannotTell, "Stripe's fault as a stored 4xx", 400, fault, replayed),
		is(CannotTell, "a stored 500", 500, fault, replayed),
		is(CannotTell, "a 500 not to retry", 500, fault, stop),
	)
}

func TestAdyen(t *testing.T) {
	const (
		duplicate = `{"status":422,"errorCode":"704","errorType":"validation"}`
		storeDown = `{"status":503,"errorCode":"703"}`
		internal  = `{"status":500,"errorCode":"905","errorType":"configuration"}`
	)
	transient := header("transient-error", "True")
	judge(t, Adyen(),
		is(Done, "authorised", 200, `{"resultCode":"Authorised","additionalData":{"refusalReasonRaw":"Refused"}}`),
		is(Done, "waiting for the shopper", 200, `{"resultCode":"RedirectShopper"}`),
		is(Done, "part of the amount", 200, `{"resultCode":"PartiallyAuthorised"}`),
		is(Done, "a cancellation", 201, `{"status":"received"}`),
		is(Rejected, "refused", 200, `{"resultCode":"Refused"}`),
		is(Rejected, "cancelled", 200, `{"resultCode":"cancelled"}`),
		is(Rejected, "error", 200, `{"resultCode":"Error"}`, inDoubt),
		is(Rejected, "a refused donation", 200, `{"status":"refused"}`),
		is(Done, "the same reference", 200, `{"merchantReference":"42"}`, asked(`{"reference":"42"}`), callersKey),
		is(Done, "no reference to compare", 200, `{"merchantReference":"42"}`, asked(`{"details":{}}`), callersKey),
		is(Mismatch, "another payment", 200, `{"merchantReference":"41"}`, asked(`{"reference":"42"}`), callersKey, inDoubt),
		is(Mismatch, "another refund", 201, `{"reference":"41"}`, asked(`{"reference":"42"}`), callersKey),
		is(CannotTell, "a cut 200", 200, `{"additionalData":{`, truncated),
		is(InProgress, "704 as 422", 422, duplicate, transient),
		is(InProgress, "704 as 409", 409, duplicate, transient),
		is(CannotTell, "704 not to retry", 422, duplicate),
		is(CannotTell, "704 as a number", 422, `{"errorCode":704,"message":"Request already processed or in progress"}`),
		is(CannotTell, "another conflict", 409, `{"errorCode":"000"}`),
		is(Unclear, "a gateway's 409", 409, page),
		is(Busy, "the store of keys is down", 503, storeDown, transient),
		is(Busy, "a transient rate limit", 429, "{}", transient),
		is(CannotTell, "703 not to retry", 503, storeDown),
		is(InProgress, "a transient 500", 500, internal, transient),
		is(CannotTell, "Adyen's own 500", 500, internal),
		is(CannotTell, "a 500 not to retry", 500, "", header("Transient-Error", "false")),
		is(Refused, "validation proves nothing in doubt", 422, `{"errorCode":"101"}`, inDoubt, replayed),
	)
}

func TestMollie(t *testing.T) {
	const bad = `{"status":400,"title":"Bad Request","detail":"No."}`
	judge(t, Mollie(),
		is(Done, "a replay", 201, `{"id":"tr_1"}`, replayed),
		is(Done, "accepted with no body", 202, ""),
		is(Done, "no content", 204, ""),
		is(Unclear, "an empty 200", 200, ""),
		is(InProgress, "conflict", 409, `{"title":"Conflict"}`),
		is(Rejected, "a stored duplicate refund", 409, `{"title":"Conflict"}`, replayed),
		is(Mismatch, "400 under the caller's key", 400, bad, callersKey),
		is(Mismatch, "400 about the key", 400, `{"detail":"Idempotency key reused"}`, replayed),
		is(Refused, "400 under our key", 400, bad, inDoubt),
		is(Rejected, "a stored 400", 400, bad, replayed, callersKey),
		is(Refused, "an unmarked 422", 422, `{"field":"amount"}`, callersKey),
		is(Rejected, "a stored 422", 422, `{"field":"amount"}`, replayed),
		is(Unclear, "unavailable", 503, `{"title":"Service Unavailable"}`),
		is(CannotTell, "a stored 503", 503, `{"title":"Service Unavailable"}`, replayed),
	)
}
