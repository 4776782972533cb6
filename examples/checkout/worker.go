package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/shopspring/decimal"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

const (
	vellus  = "Vellus"
	xfin    = "Xfin"
	pegaVez = "Pega Vez"
)

var providers = []string{vellus, xfin, pegaVez}

// job is what a worker is given.
type job struct {
	StorePath, Secret, Token string
	URLs                     map[string]string // by provider
	Orders                   []order
}

type order struct {
	Number   int
	Provider string
}

func (o order) id() string { return fmt.Sprintf("order-%02d", o.Number) }

// receipt is what the worker was told about an order.
type receipt struct {
	Order    order
	Outcome  saferetry.Outcome
	Attempts int
}

// work reads a job, and writes a receipt for each order. It does not remember how far
// an earlier worker came, and need not: the same ID never acts twice.
func work(ctx context.Context, in io.Reader, out io.Writer) error {
	var j job
	if err := json.NewDecoder(in).Decode(&j); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	store, err := sqlite.Open(ctx, j.StorePath, j.Secret)
	if err != nil {
		return err
	}
	defer store.Close()

	config := func(provider string) saferetry.Config {
		return saferetry.Config{
			BaseURL:    j.URLs[provider],
			Store:      store,
			Credential: saferetry.Static(j.Token),
			// Far shorter than the defaults, so that the show is quick.
			Retry: saferetry.RetryPolicy{AttemptTimeout: time.Second, InitialWait: 50 * time.Millisecond},
		}
	}
	var c clients
	if c.payments, err = saferetry.NewPayments(config(vellus)); err != nil {
		return err
	}
	if c.payouts, err = saferetry.NewPayouts(config(xfin)); err != nil {
		return err
	}
	if c.appointments, err = saferetry.NewAppointments(config(pegaVez)); err != nil {
		return err
	}

	for _, o := range j.Orders {
		r := receipt{Order: o}
		switch err := c.take(ctx, o); {
		case err == nil:
			r.Outcome = saferetry.OutcomeSucceeded
		case errors.Is(err, saferetry.ErrFailed): // it did not happen
			r.Outcome = saferetry.OutcomeFailed
		case errors.Is(err, saferetry.ErrUnknown): // it may have: someone must ask the provider
			r.Outcome = saferetry.OutcomeUnknown
		default: // it may have, and running the job again is safe
			return err
		}
		record, err := store.Load(ctx, o.id())
		if err != nil {
			return err
		}
		r.Attempts = record.Attempts
		if err := json.NewEncoder(out).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

type clients struct {
	payments     *saferetry.Payments
	payouts      *saferetry.Payouts
	appointments *saferetry.Appointments
}

// take makes an order's one call. Keys, retries and replays are saferetry's business.
func (c clients) take(ctx context.Context, o order) (err error) {
	extra := saferetry.Fields{"order": o.id()} // lets the audit find the order in a ledger
	switch o.Provider {
	case vellus:
		_, err = c.payments.Create(ctx, o.id(), saferetry.PaymentParams{
			Amount: 1590, SellerID: "salao-da-ana", BuyerID: "maria-souza", Extra: extra,
		})
	case xfin:
		_, err = c.payouts.Create(ctx, o.id(), saferetry.PayoutParams{
			AmountBRL:      decimal.RequireFromString("100.00"),
			ReceiverWallet: "0xEnderecoCarteira", PixKey: "ana@example.com", PixKeyType: "EMAIL", Extra: extra,
		})
	case pegaVez:
		extra["startsAt"] = time.Date(2030, time.January, o.Number, 10, 0, 0, 0, time.UTC)
		_, err = c.appointments.Create(ctx, o.id(), saferetry.AppointmentParams{SalonID: "salao-da-ana", Extra: extra})
	default:
		err = fmt.Errorf("no provider is named %q", o.Provider)
	}
	return err
}
