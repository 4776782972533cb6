package saferetry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/sqlite"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

// exampleConfig points a client at a fake provider. A real one has the provider's
// BaseURL, no Base, and a durable Store.
func exampleConfig(fake *sandbox.Provider) saferetry.Config {
	return saferetry.Config{
		BaseURL: sandbox.URL, Base: fake.Transport(),
		Store: keystore.NewMemory(), Credential: saferetry.Static("sandbox-key"),
	}
}

func orFatal(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// The answer to a payout is lost on the way back. The money is paid out once.
func Example() {
	xfin := sandbox.NewXfin()
	defer xfin.Close()
	xfin.Script(sandbox.ResetAfter())
	baseURL, err := xfin.Listen(0)
	orFatal(err)
	dir, err := os.MkdirTemp("", "saferetry")
	orFatal(err)
	defer os.RemoveAll(dir)
	ctx, path, secret, apiKey := context.Background(), filepath.Join(dir, "keys.db"), "an example only: use 32 random bytes", "sandbox-key"

	store, err := sqlite.Open(ctx, path, secret)
	orFatal(err)
	defer store.Close()
	payouts, err := saferetry.NewPayouts(saferetry.Config{BaseURL: baseURL, Store: store, Credential: saferetry.Static(apiKey)})
	orFatal(err)
	payout, err := payouts.Create(ctx, "order-42/payout", saferetry.PayoutParams{
		AmountBRL: decimal.RequireFromString("100.00"), ReceiverWallet: "0xWallet",
		PixKey: "payer@example.com", PixKeyType: "EMAIL",
	})
	// nil: it happened. saferetry.ErrFailed: it did not. Anything else: it may have.
	orFatal(err)

	fmt.Println(payout.Status, "after", payout.Attempts, "attempts; payouts made:", len(xfin.Ledger()))
	// Output: PENDING after 2 attempts; payouts made: 1
}

func ExampleNewTransport() {
	vellus := sandbox.NewVellus()
	defer vellus.Close()
	transport, err := saferetry.NewTransport(provider.Vellus(), exampleConfig(vellus))
	orFatal(err)
	client := &http.Client{Transport: transport}

	for range 2 { // as when a job is delivered twice
		ctx := saferetry.WithOperation(context.Background(), "order-42/charge")
		body := strings.NewReader(`{"amount":1590,"sellerId":"s1","buyerId":"b1"}`)
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, sandbox.URL+"/v2/payment", body)
		orFatal(err)
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		orFatal(err)
		resp.Body.Close()
		info, _ := saferetry.InfoOf(resp)
		fmt.Println(resp.StatusCode, info.ID, "replayed:", info.Replayed)
	}
	fmt.Println("payments made:", len(vellus.Ledger()))
	// Output:
	// 201 order-42/charge replayed: false
	// 201 order-42/charge replayed: true
	// payments made: 1
}

func ExamplePayments_Create() {
	vellus := sandbox.NewVellus()
	defer vellus.Close()
	vellus.Script(sandbox.DeclineAs(http.StatusPaymentRequired, "CARD_DECLINED", "Cartão recusado"))
	payments, err := saferetry.NewPayments(exampleConfig(vellus))
	orFatal(err)

	_, err = payments.Create(context.Background(), "order-42/charge", saferetry.PaymentParams{Amount: 1590, SellerID: "s1", BuyerID: "b1"})
	if api, ok := errors.AsType[*saferetry.APIError](err); ok && errors.Is(err, saferetry.ErrFailed) {
		fmt.Println("not charged:", api.Title)
	}
	// Output: not charged: Cartão recusado
}

func ExampleAppointments_Cancel() {
	pegavez := sandbox.NewPegaVez()
	defer pegavez.Close()
	appointments, err := saferetry.NewAppointments(exampleConfig(pegavez))
	orFatal(err)
	ctx := context.Background()
	booked, err := appointments.Create(ctx, "visit-7/book", saferetry.AppointmentParams{
		SalonID: "s1", Extra: saferetry.Fields{"startsAt": "2030-01-31T14:00:00-03:00"},
	})
	orFatal(err)

	pegavez.Script(sandbox.ResetAfter()) // the answer to the cancellation is lost
	result, err := appointments.Cancel(ctx, saferetry.Call{Path: booked.Location + "/cancel"}, saferetry.Check{
		SalonID: "s1", AppointmentID: booked.ID,
		Done: func(current *saferetry.Resource) (bool, error) {
			var appointment struct{ Status string }
			err := current.Decode(&appointment)
			return appointment.Status == "cancelled", err
		},
	})
	orFatal(err)
	fmt.Println("cancelled, and confirmed by reading it back:", result.Resolved)
	// Output: cancelled, and confirmed by reading it back: true
}

func ExampleClient_Resume() {
	vellus := sandbox.NewVellus()
	defer vellus.Close()
	vellus.Script(sandbox.ResetAfter())
	config := exampleConfig(vellus)
	config.Retry.MaxAttempts = 1
	payments, err := saferetry.NewPayments(config)
	orFatal(err)
	ctx := context.Background()

	_, err = payments.Create(ctx, "order-42/charge", saferetry.PaymentParams{Amount: 1590, SellerID: "s1", BuyerID: "b1"})
	fmt.Println("pending:", errors.Is(err, saferetry.ErrPending))

	result, err := payments.Resume(ctx, "order-42/charge") // needs only the ID
	orFatal(err)
	fmt.Println(result.State, "payments made:", len(vellus.Ledger()))
	// Output:
	// pending: true
	// succeeded payments made: 1
}

// The order and its payment are committed together. The process then "dies" before
// the call, and Recover makes the payment.
func ExampleClient_Prepare() {
	vellus := sandbox.NewVellus()
	defer vellus.Close()
	dir, err := os.MkdirTemp("", "saferetry")
	orFatal(err)
	defer os.RemoveAll(dir)
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	store, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"), "an example only: use 32 random bytes")
	orFatal(err)
	defer store.Close()
	db, err := sqlite.OpenDB(ctx, filepath.Join(dir, "shop.db"))
	orFatal(err)
	defer db.Close()
	_, err = db.ExecContext(ctx, "CREATE TABLE orders (id TEXT PRIMARY KEY, payment_key TEXT)")
	orFatal(err)
	config := exampleConfig(vellus)
	config.Store = store
	payments, err := saferetry.NewPayments(config)
	orFatal(err)

	tx, err := db.BeginTx(ctx, nil)
	orFatal(err)
	record, err := payments.Prepare(ctx, store.InTx(tx), "order-42/charge", saferetry.PaymentParams{Amount: 1590, SellerID: "s1", BuyerID: "b1"})
	orFatal(err)
	_, err = tx.ExecContext(ctx, "INSERT INTO orders VALUES ('order-42', ?)", record.Key)
	orFatal(err)
	orFatal(tx.Commit())

	orFatal(payments.Recover(ctx, func(_ context.Context, r keystore.Record) error {
		fmt.Println(r.ID, r.State)
		stop()
		return nil
	}))
	// Output: order-42/charge succeeded
}

func ExampleResolve() {
	vellus := sandbox.NewVellus()
	defer vellus.Close()
	vellus.Script(sandbox.CrashAfter()) // Vellus charges, then answers 500 from now on
	config := exampleConfig(vellus)
	payments, err := saferetry.NewPayments(config)
	orFatal(err)
	ctx := context.Background()

	_, err = payments.Create(ctx, "order-42/charge", saferetry.PaymentParams{Amount: 1590, SellerID: "s1", BuyerID: "b1"})
	fmt.Println("unknown:", errors.Is(err, saferetry.ErrUnknown))

	record, err := saferetry.Resolve(ctx, config.Store, "order-42/charge", saferetry.Resolution{
		Finding: saferetry.Happened, By: "on-call", Note: "Vellus support confirmed the charge",
	})
	orFatal(err)
	fmt.Println(record.State)
	// Output:
	// unknown: true
	// succeeded
}
