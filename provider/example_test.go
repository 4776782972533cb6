package provider_test

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/saferetry/saferetry/provider"
)

// show prints the verdict on an answer to a request under one of saferetry's own keys.
func show(p provider.Profile, status int, body string) {
	fmt.Println(status, p.Judge(provider.Answer{Status: status, Body: []byte(body), Keyed: true, OwnKey: true}))
}

func ExampleGeneric() {
	p := provider.Generic(24*time.Hour, "POST /orders", "POST /orders/{id}/pay")
	show(p, 201, `{"id":"o1"}`)
	show(p, 409, `{"title":"A request is outstanding for this Idempotency-Key"}`)
	show(p, 422, `{"title":"Idempotency-Key is already used"}`)
	// Output:
	// 201 done
	// 409 in progress
	// 422 mismatch
}

// An API in PayPal's style has its own header for the key.
func ExampleGeneric_anotherHeader() {
	p := provider.Generic(time.Hour, "POST /v2/checkout/orders/{id}/capture")
	p.Name, p.KeyHeader = "paypal", "PayPal-Request-Id"
	p.Scope = append(p.Scope, "PayPal-Auth-Assertion") // it acts for another merchant
	p, err := p.Checked()
	fmt.Println(p.KeyHeader, err)
	// Output: Paypal-Request-Id <nil>
}

// An API in Mercado Pago's style answers 423 while the first request is running.
func ExampleGeneric_inProgressAs423() {
	p := provider.Generic(time.Hour, "POST /v1/payments")
	p.Name, p.KeyHeader = "mercadopago", "X-Idempotency-Key"
	usual := p.Classify
	p.Classify = func(a provider.Answer) provider.Verdict {
		if a.Status == http.StatusLocked {
			return provider.InProgress
		}
		return usual(a)
	}
	show(p, 423, "")
	// Output: 423 in progress
}

// An API in Increase's style answers 409 to a key that another request has used.
func ExampleGeneric_mismatchAs409() {
	p := provider.Generic(24*time.Hour, "POST /ach_transfers")
	p.Name = "increase"
	usual := p.Classify
	p.Classify = func(a provider.Answer) provider.Verdict {
		if provider.ParseProblem(a.Body).HasCode("idempotency_key_already_used_error") {
			return provider.Mismatch
		}
		return usual(a)
	}
	show(p, 409, `{"type":"idempotency_key_already_used_error"}`)
	// Output: 409 mismatch
}

// An API in GoCardless's style answers 409 to a repeat of a success. The caller gets
// that 409, and saferetry.InfoOf shows that the operation has succeeded.
func ExampleGeneric_replayAs409() {
	p := provider.Generic(24*time.Hour, "POST /payments")
	p.Name, p.Keep = "gocardless", []string{"GoCardless-Version"}
	p.Classify = func(a provider.Answer) provider.Verdict {
		switch {
		case a.Status != http.StatusConflict || !bytes.Contains(a.Body, []byte("idempotent_creation_conflict")):
			return provider.Undecided
		case a.OwnKey:
			return provider.Done
		}
		return provider.Mismatch // the caller's key may have made something else
	}
	show(p, 409, `{"error":{"errors":[{"reason":"idempotent_creation_conflict"}]}}`)
	// Output: 409 done
}

func ExampleAdyen() {
	show(provider.Adyen(), 200, `{"resultCode":"Authorised"}`)
	show(provider.Adyen(), 200, `{"resultCode":"Refused"}`)
	// Output:
	// 200 done
	// 200 rejected
}

func ExampleParseProblem() {
	p := provider.ParseProblem([]byte(`{"type":"https://api.example/errors/no-funds","title":"Not enough funds"}`))
	fmt.Println(p.Title, p.HasCode("NO_FUNDS"))
	// Output: Not enough funds true
}
