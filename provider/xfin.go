package provider

import (
	"encoding/json"
	"math/big"
	"net/http"
	"strings"
	"time"
)

// Xfin describes the Xfin payouts API, after its page "Idempotência".
//
// Xfin ignores the body of a repeated key and answers 200 with the first payout,
// so a replay that shows another payout than the one asked for is a [Mismatch].
func Xfin() Profile {
	return Profile{
		Name:             "xfin",
		Routes:           []string{"POST /v1/payouts"},
		KeyTTL:           24 * time.Hour,
		CredentialHeader: "X-Api-Key",
		ReplayStatus:     http.StatusOK,
		Classify:         classifyXfin,
		Rejects:          xfinRejects,
		Confirms:         xfinConfirms,
	}
}

func classifyXfin(a Answer) Verdict {
	switch {
	case a.Status == http.StatusConflict:
		return InProgress
	case a.Replayed && showsAnotherPayout(a):
		return Mismatch
	}
	return Undecided
}

// xfinConfirms does not take an error in Xfin's format for a payout.
func xfinConfirms(a Answer) bool {
	return isJSON(a) && (!mentions(a, `"error"`) || readMembers(a.Body).Error == "" || mentions(a, `"id"`))
}

func xfinRejects(a Answer) bool {
	switch a.Status {
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusUnprocessableEntity:
		return readMembers(a.Body).Error != ""
	}
	return false
}

type xfinPayout struct {
	Amount json.Number `json:"amount_brl"`
	Wallet string      `json:"receiver_wallet"`
	PixKey string      `json:"pix_key"`
}

func showsAnotherPayout(a Answer) bool {
	if a.Truncated {
		return !a.OwnKey // it cannot be compared, and the key may have a history
	}
	var asked, shown xfinPayout
	decode(a.RequestBody, &asked) // a member that is missing or unreadable shows nothing
	decode(a.Body, &shown)
	x, askedAmount := new(big.Rat).SetString(asked.Amount.String())
	y, shownAmount := new(big.Rat).SetString(shown.Amount.String())
	if askedAmount && shownAmount && x.Cmp(y) != 0 {
		return true
	}
	// The page does not promise to show the recipient as it was sent, so that counts
	// only under a key that the caller chose, which another payout may have used.
	differs := func(x, y string) bool { return x != "" && y != "" && !strings.EqualFold(x, y) }
	return !a.OwnKey && (differs(asked.Wallet, shown.Wallet) || differs(asked.PixKey, shown.PixKey))
}
