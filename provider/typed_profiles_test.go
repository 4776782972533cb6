package provider

import "testing"

func TestVellus(t *testing.T) {
	judge(t, Vellus(),
		is(Done, "no body", 204, ""),
		is(Done, "a replay", 201, `{"id":"1"}`, replayed),
		is(Done, "a success over the size limit", 201, `{"id":`, truncated),
		is(InProgress, "by code", 409, `{"code":"IDEMPOTENCY_OPERATION_IN_PROGRESS"}`),
		is(InProgress, "by code, though marked", 409, `{"code":"idempotency-operation-in-progress"}`, replayed),
		is(InProgress, "any unmarked 409", 409, page),
		is(Mismatch, "by code", 422, `{"code":"IDEMPOTENCY_KEY_REUSED"}`),
		is(Mismatch, "by type", 422, `{"type":"https://vellus.example/errors/idempotency-key-reused"}`),
		is(Mismatch, "by another member, though marked", 422, `{"errors":[{"id":"Idempotency_Key_Reused"}]}`, replayed),
		is(Refused, "key required", 400, `{"code":"IDEMPOTENCY_KEY_REQUIRED"}`, replayed),
		is(Refused, "key malformed", 400, `{"type":"urn:IDEMPOTENCY_KEY_INVALID_FORMAT"}`, replayed),
		is(Refused, "an unmarked decline", 402, `{"code":"NO_FUNDS"}`, inDoubt),
		is(Refused, "Pega Vez's marker", 402, `{"code":"NO_FUNDS"}`, replayedOther),
		is(Rejected, "a marked decline", 422, `{"code":"NO_FUNDS"}`, replayed, inDoubt),
		is(Rejected, "a marked conflict", 409, `{"code":"ALREADY_REVERSED"}`, replayed),
		is(Unclear, "a first 500", 500, "{}"),
		is(CannotTell, "a 500 in doubt", 500, "{}", inDoubt),
		is(CannotTell, "a marked 5xx", 503, "{}", replayed),
	)
}

func TestXfin(t *testing.T) {
	payout := asked(`{"amount_brl":100.00,"receiver_wallet":"0xAB","pix_key":"a@example.com"}`)
	judge(t, Xfin(),
		is(Done, "a replay", 200, `{"id":"1","amount_brl":100.00}`, payout, callersKey),
		is(Done, "the amount spelled otherwise", 200, `{"amount_brl":"1e2"}`, payout),
		is(Done, "the wallet in other letters", 200, `{"receiver_wallet":"0xab"}`, payout, callersKey),
		is(Done, "a replay that shows nothing", 200, `{"id":"1"}`, payout, callersKey),
		is(Done, "a new payout is never another", 201, `{"amount_brl":99}`, payout),
		is(Done, "a masked recipient under our key", 200, `{"pix_key":"a***"}`, payout, inDoubt),
		is(Done, "a cut replay under our key", 200, `{"id":`, payout, truncated),
		is(Mismatch, "another amount", 200, `{"amount_brl":100.01}`, payout, inDoubt),
		is(Mismatch, "another wallet", 200, `{"amount_brl":100,"receiver_wallet":"0xCD"}`, payout, callersKey),
		is(Mismatch, "another Pix key", 200, `{"pix_key":"b@example.com"}`, payout, callersKey, inDoubt),
		is(Mismatch, "a cut replay under the caller's key", 200, `{"id":`, payout, truncated, callersKey),
		is(Unclear, "no body", 201, ""),
		is(Unclear, "an error with a 200", 200, `{"error":"maintenance"}`),
		is(InProgress, "in flight", 409, `{"error":"request with this idempotency key is already in flight"}`),
		is(InProgress, "any 409", 409, page),
		is(Rejected, "invalid", 400, `{"error":"bad wallet"}`),
		is(Rejected, "no funds", 402, `{"Error":"no funds"}`, inDoubt),
		is(Rejected, "unprocessable", 422, `{"error":"limit"}`),
		is(Refused, "a gateway's JSON", 400, `{"error":{"code":400,"message":"bad"}}`),
		is(Refused, "another API's marker", 422, `{"message":"no"}`, replayed),
		is(Unclear, "a 500 in doubt", 500, `{"error":"oops"}`, inDoubt),
	)
}

func TestPegaVez(t *testing.T) {
	judge(t, PegaVez(),
		is(Done, "a replay", 201, `{"id":"1"}`, replayedOther),
		is(Unclear, "no body", 201, ""),
		is(InProgress, "the page's example", 409,
			`{"type":"https://tools.ietf.org/html/rfc9110#section-15.5.10","title":"Em andamento.","status":409,"code":"idempotency_in_progress"}`),
		is(InProgress, "in capitals, though marked", 409, `{"Code":"IDEMPOTENCY_IN_PROGRESS"}`, replayedOther),
		is(CannotTell, "unknown result", 409, `{"title":"x","code":"idempotency_unknown_result"}`),
		is(Mismatch, "mismatch", 422, `{"title":"x","code":"idempotency_mismatch"}`),
		is(Mismatch, "with a byte order mark", 422, "\uFEFF"+`{"code":"idempotency_mismatch"}`),
		is(Refused, "invalid key", 400, `{"title":"x","code":"idempotency_key_invalid"}`),
		is(Unclear, "a new idempotency code", 409, `{"title":"x","code":"Idempotency-Locked"}`),
		is(Unclear, "an unreadable 409", 409, page),
		is(Rejected, "slot taken", 409, `{"title":"Horário ocupado"}`, inDoubt),
		is(Rejected, "plan limit", 409, `{"code":"plan_limit"}`),
		is(Rejected, "validation", 400, `{"title":"Telefone inválido"}`),
		is(Rejected, "a marked 404", 404, "", replayedOther),
		is(Refused, "Vellus's marker", 404, "", replayed),
		is(Unclear, "a 5xx is never stored", 500, `{"code":"idempotency_mismatch"}`, inDoubt),
	)
}
