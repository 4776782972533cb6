package otelsaferetry_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/otelsaferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// A payment whose first answer is lost gives two attempts under one call.
func ExampleNewHook() {
	spans := tracetest.NewSpanRecorder()
	hook, err := otelsaferetry.NewHook(otelsaferetry.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
	})
	if err != nil {
		log.Fatal(err)
	}

	vellus := sandbox.NewVellus()
	vellus.Script(sandbox.ResetAfter())
	payments, err := saferetry.NewPayments(saferetry.Config{
		BaseURL: sandbox.URL, Base: vellus.Transport(), Store: keystore.NewMemory(),
		Credential: saferetry.Static("token"), Hook: hook,
	})
	if err != nil {
		log.Fatal(err)
	}
	_, err = payments.Create(context.Background(), "order-42/charge", saferetry.PaymentParams{Amount: 1590, SellerID: "s", BuyerID: "b"})
	if err != nil {
		log.Fatal(err)
	}

	for _, span := range spans.Ended() {
		fmt.Println(span.Name(), span.Status())
	}
	// Output:
	// saferetry attempt {Error unclear}
	// saferetry attempt {Unset }
	// saferetry vellus POST /v2/payment {Unset }
}
