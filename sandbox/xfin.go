package sandbox

import (
	"net/http"
	"strconv"
)

// NewXfin returns a fake of Xfin, which wants an X-Api-Key header:
//
//	POST /v1/payouts  key optional
//
// A key belongs to one API key and lasts 24 hours. Once it has a payout, a
// repeat gets that payout with 200, whatever its body. Errors are not stored.
func NewXfin() *Provider { return newProvider(&xfin) }

var xfin = contract{
	routes: []route{{
		method: http.MethodPost, pattern: "/v1/payouts", kind: KindPayout, keyed: true,
		decline:  rejection{http.StatusUnprocessableEntity, "", "payout declined"},
		validate: positive("amount_brl"),
		run:      createPayout,
	}},
	credential:       func(h http.Header) string { return h.Get("X-Api-Key") },
	errorAnswer:      xfinError,
	keyPerCredential: true,
	repeat:           xfinRepeat,
	settle:           xfinSettle,
}

func createPayout(c *call) answer {
	const usdtPerBRL = 0.1837 // the rate in the page's example
	payout := c.create()
	payout.setText("status", "PENDING")
	payout["min_amount_usdt"] = strconv.AppendFloat(nil, payout.number("amount_brl")*usdtPerBRL, 'f', 2, 64)
	payout.setText("pix_copy_paste", "00020101021226930014br.gov.bcb.pix-sandbox-"+c.effect.ResourceID)
	return newAnswer(http.StatusCreated, "application/json", encode(payout))
}

func xfinError(r rejection) answer {
	return newAnswer(r.status, "application/json", encode(object{"error": encode(r.title)}))
}

func xfinRepeat(e *entry, _ bool) (answer, bool) {
	if e.stored == nil {
		return xfinError(rejection{status: http.StatusConflict, title: "request with this idempotency key is already in flight"}), false
	}
	replay := *e.stored
	replay.status = http.StatusOK
	return replay, false
}

// xfinSettle ties the key to the payout, if there is one, crash or no crash.
func xfinSettle(e *entry, o outcome) bool {
	e.stored = new(o.answer)
	return o.wrote
}
