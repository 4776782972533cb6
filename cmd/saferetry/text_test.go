package main

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2027, 3, 2, 12, 0, 0, 0, time.UTC)
	for want, spellings := range map[string][]string{
		"2027-01-31T00:00:00Z": {"2027-01-31", " 2027/1/31 ", "2027.01.31", "31 jan 2027", "January 31, 2027", "30d12h", "30.5 days"},
		"2027-01-31T12:00:00Z": {"30d", "30D", "30 days ago", "720h", "4w 2d", "2027-01-31 12:00", "2027-01-31t12:00:00z", "2027-01-31T09:00:00-03:00", "2027-01-31 09:00:00 -0300", "2027-01-31 12:00:00 UTC"},
		"2027-03-02T11:45:00Z": {"15m", "15min", "900s"},
	} {
		for _, s := range spellings {
			got, err := parseMoment(s, now)
			require.NoError(t, err, s)
			assert.Equal(t, want, stamp(got), s)
		}
	}
	for s, says := range map[string]string{
		"01/02/2027": "ambiguous", "1.2.27": "ambiguous", "31-01-2027 10:00": "ambiguous", "27-01-02": "ambiguous", "01/02": "ambiguous",
		"3M": "months", "3 months": "in days", "1y": "in days", "99999999999999999999d": "100 years",
		"30": "such as", "-5d": "such as", "": "such as", "2027-02-30": "real date", "2027-01-31 10:00 BRT": "RFC 3339",
	} {
		_, err := parseMoment(s, now)
		assert.ErrorContains(t, err, says, s)
	}
}

func TestEscapeKeepsReadableText(t *testing.T) {
	assert.Equal(t, `João "予約" \x1b\u202e\x9b\n`, escape("João \"予約\" \x1b\u202e\x9b\n"))
}

func TestASuggestedCommandCanBePasted(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	for _, id := range []string{"order-42/charge", "order 42", "$(echo x);`y`", `it's \n`, "João", "a\u202eb", "-x", "*"} {
		suggested := commandFor("show", id, "")
		require.Equal(t, suggested, escape(suggested))
		out, err := exec.Command("bash", "-c", `saferetry() { printf '%s\n' "$@"; }; `+suggested).Output()
		require.NoError(t, err, suggested)
		assert.Equal(t, "show\n"+id+"\n", strings.Replace(string(out), "--\n", "", 1))
	}
}
