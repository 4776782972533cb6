package provider

import (
	"cmp"
	"net/http"
	"time"
)

// Adyen describes the writes of Adyen's Checkout API. The base URL may end before
// or after the version, as in /v71 or /checkout/v71.
//
// Adyen declines a payment with a 200. One whose resultCode is Refused, Cancelled or
// Error is [Rejected]: the caller gets that 200, and the operation is Failed.
//
// Adyen allows a retry after its own error only with Transient-Error: true, so its
// other 5xx and conflicts are [CannotTell]. It marks no replay, so in doubt no 4xx
// proves failure. It documents no error for a reused key, so under the caller's key
// an answer that shows another reference is a [Mismatch]. Keys belong to a company,
// but nothing shows that two credentials share one, so the credential is pinned.
//
// Sources: https://docs.adyen.com/development-resources/api-idempotency, and
// CheckoutService v71 and v72 in github.com/Adyen/adyen-openapi.
func Adyen() Profile {
	return Profile{
		Name:             "adyen",
		Routes:           adyenRoutes(),
		KeyRule:          KeyRule{Max: 64},
		KeyTTL:           7 * 24 * time.Hour,
		CredentialHeader: "X-Api-Key",
		Scope:            []string{"Authorization"}, // Adyen also takes basic authentication
		Classify:         classifyAdyen,
		Confirms:         isJSON,
	}
}

func adyenRoutes() (routes []string) {
	for _, prefix := range []string{"", "/{version}", "/checkout/{version}"} {
		for _, path := range []string{
			"/payments", "/payments/details", "/payments/{psp}/amountUpdates", "/payments/{psp}/cancels",
			"/payments/{psp}/captures", "/payments/{psp}/refunds", "/payments/{psp}/reversals", "/cancels",
			"/donations", "/orders", "/orders/cancel", "/paymentLinks", "/paypal/updateOrder", "/sessions",
			"/storedPaymentMethods",
		} {
			routes = append(routes, "POST "+prefix+path)
		}
	}
	return routes
}

func classifyAdyen(a Answer) Verdict {
	if a.Status/100 == 2 {
		return adyenResult(a)
	}
	if a.Status < 400 {
		return Undecided
	}
	const transientError = "Transient-Error"
	p := ParseProblem(a.Body)
	transient := headerIs(a.Header, transientError, "true")
	// A gateway's page is no answer from Adyen, and after none a resend is allowed.
	fromAdyen := p.Code != "" || headerIs(a.Header, transientError, "false")
	duplicate := p.HasCode("704") || mentions(a, "already processed or in progress")
	switch {
	case transient && a.Status == http.StatusServiceUnavailable && p.HasCode("703"):
		return Busy // its store of keys is down, and nothing ran
	case transient && (duplicate || a.Status != http.StatusTooManyRequests):
		return InProgress // this attempt did not run, but it may have raced one that did
	case duplicate, fromAdyen && (a.Status >= 500 || a.Status == http.StatusConflict):
		return CannotTell
	}
	return Undecided
}

func adyenResult(a Answer) Verdict {
	if a.Truncated {
		return CannotTell // a refusal may be in the part that was not read
	}
	var asked, result struct{ ResultCode, Status, Reference, MerchantReference string }
	decode(a.Body, &result)
	if shown := cmp.Or(result.MerchantReference, result.Reference); !a.OwnKey && shown != "" {
		if decode(a.RequestBody, &asked); asked.Reference != "" && asked.Reference != shown {
			return Mismatch // the first answer to another request under the caller's key
		}
	}
	switch foldCode(result.ResultCode) {
	case "refused", "cancelled", "error":
		return Rejected
	}
	if foldCode(result.Status) == "refused" { // a donation
		return Rejected
	}
	return Undecided
}
