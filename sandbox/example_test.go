package sandbox_test

import (
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/saferetry/saferetry/sandbox"
)

// The first answer is lost after the payout was made. Repeating the request
// under its key fetches that payout; a new key pays a second time.
func Example() {
	xfin := sandbox.NewXfin()
	defer xfin.Close()
	xfin.Script(sandbox.ResetAfter())
	client := &http.Client{Transport: xfin.Transport()}

	for _, key := range []string{"first-key", "first-key", "second-key"} {
		body := strings.NewReader(`{"amount_brl": 100.00, "order": "42"}`)
		req, err := http.NewRequest(http.MethodPost, sandbox.URL+"/v1/payouts", body)
		if err != nil {
			log.Print(err)
			return
		}
		req.Header.Set("X-Api-Key", "anything")
		req.Header.Set("Idempotency-Key", key)

		resp, err := client.Do(req)
		if err != nil {
			fmt.Println("no answer")
			continue
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	for _, effect := range xfin.Ledger() {
		fmt.Println(effect.Kind, "for order", effect.Field("order"), "under", effect.Key)
	}
	// Output:
	// no answer
	// 200 OK
	// 201 Created
	// payout for order 42 under first-key
	// payout for order 42 under second-key
}
