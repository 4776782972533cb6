package provider

import (
	"net/http"
	"strings"
	"time"
)

// PegaVez describes the Pega Vez booking API, after its page "Idempotência".
//
// When Pega Vez cannot tell what happened, its page says to look for the resource
// and to use a new key if it is not there, so a reconciler's "absent" is proof.
func PegaVez() Profile {
	return Profile{
		Name: "pegavez",
		Routes: []string{
			"POST /api/salons/{salonId}/appointments",
			"POST /api/salons/{salonId}/customers",
		},
		KeyTTL:        24 * time.Hour,
		ReplayHeaders: []string{"Idempotency-Replayed"},
		Classify:      classifyPegaVez,
		Rejects:       pegaVezRejects,
		Confirms:      isJSON,
		AbsentIsProof: true,
	}
}

func classifyPegaVez(a Answer) Verdict {
	if a.Status/100 != 4 {
		return Undecided
	}
	switch p := ParseProblem(a.Body); {
	case p.HasCode("idempotency_in_progress"):
		return InProgress
	case p.HasCode("idempotency_unknown_result"):
		return CannotTell
	case p.HasCode("idempotency_mismatch"):
		return Mismatch
	case p.HasCode("idempotency_key_invalid"):
		return Refused
	}
	return Undecided
}

func pegaVezRejects(a Answer) bool {
	switch a.Status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity:
		m := readMembers(a.Body)
		return (m.Title != "" || m.Code != "") && !strings.HasPrefix(foldCode(m.Code), "idempotency")
	}
	return false
}
