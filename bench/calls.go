package main

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/shopspring/decimal"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/postgres"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

type services struct {
	payments     *saferetry.Payments
	payouts      *saferetry.Payouts
	appointments *saferetry.Appointments
}

type typedCall struct {
	read bool
	call func(ctx context.Context, s *services, id string) error
}

func errorOf[T any](_ T, err error) error { return err }

var extra = saferetry.Fields{"reference": "3f8a1c52-7b1e-4c0d-9a55-0e6f2d9b7c41", "note": "the usual, with no sugar"}

var typedCalls = map[string]typedCall{
	"Payments.Create": {call: func(ctx context.Context, s *services, id string) error {
		return errorOf(s.payments.Create(ctx, id, saferetry.PaymentParams{Amount: 1590, SellerID: "seller-1", BuyerID: "buyer-1"}))
	}},
	"Payments.Reverse": {call: func(ctx context.Context, s *services, id string) error {
		return errorOf(s.payments.Reverse(ctx, id, saferetry.ReverseParams{Extra: extra}))
	}},
	"Payments.CreateRecharge": {call: func(ctx context.Context, s *services, id string) error {
		return errorOf(s.payments.CreateRecharge(ctx, id, saferetry.RechargeParams{Extra: extra}))
	}},
	"Payments.CancelRecharge": {call: func(ctx context.Context, s *services, id string) error {
		return errorOf(s.payments.CancelRecharge(ctx, id, saferetry.CancelRechargeParams{RechargeID: "recharge-1", Extra: extra}))
	}},
	"Payments.ListTransactions": {read: true, call: func(ctx context.Context, s *services, _ string) error {
		return errorOf(s.payments.ListTransactions(ctx, nil))
	}},
	"Payouts.Create": {call: func(ctx context.Context, s *services, id string) error {
		payout, err := s.payouts.Create(ctx, id, saferetry.PayoutParams{
			AmountBRL: decimal.New(15000, -2), ReceiverWallet: "wallet-1", PixKey: "payee@example.com", PixKeyType: "EMAIL",
		})
		if err != nil {
			return err
		}
		return payout.DecodeErr
	}},
	"Appointments.Create": {call: func(ctx context.Context, s *services, id string) error {
		return errorOf(s.appointments.Create(ctx, id, saferetry.AppointmentParams{SalonID: "salon-1", Extra: extra}))
	}},
	"Appointments.CreateCustomer": {call: func(ctx context.Context, s *services, id string) error {
		return errorOf(s.appointments.CreateCustomer(ctx, id, saferetry.CustomerParams{SalonID: "salon-1", Name: "Customer", Phone: "+5511999998888"}))
	}},
	"Appointments.Get": {read: true, call: func(ctx context.Context, s *services, _ string) error {
		return errorOf(s.appointments.Get(ctx, "salon-1", "appointment-1"))
	}},
}

func (c *child) typed(ctx context.Context) (contender, error) {
	config, err := c.config(ctx)
	payments, paymentsErr := saferetry.NewPayments(config)
	payouts, payoutsErr := saferetry.NewPayouts(config)
	appointments, appointmentsErr := saferetry.NewAppointments(config)
	s, typed := &services{payments, payouts, appointments}, typedCalls[c.Variant]
	who := contender{call: func(ctx context.Context, id string) error { return typed.call(ctx, s, id) }}
	if !typed.read {
		who.stored = c.count(keystore.Succeeded)
	}
	return who, errors.Join(err, paymentsErr, payoutsErr, appointmentsErr)
}

func (c *child) read(ctx context.Context) (contender, error) {
	t, err := c.transport(ctx)
	return c.getter(&http.Client{Transport: t}), err
}

// replay repeats operations that have succeeded.
func (c *child) replay(ctx context.Context) (contender, error) {
	const settled = 500
	who, err := c.saferetry(ctx)
	if err != nil {
		return contender{}, err
	}
	c.expected += settled
	return contender{local: true, call: func(ctx context.Context, _ string) error {
		return who.call(ctx, c.idPrefix+strconv.Itoa(1+rand.N(settled)))
	}}, c.repeat(ctx, settled, c.Callers, who.call)
}

func (c *child) prepare(ctx context.Context, t *saferetry.Transport, store keystore.Store, id string) (key string, err error) {
	req, err := c.request(ctx, "", c.body)
	if err != nil {
		return "", err
	}
	record, err := t.Prepare(ctx, store, id, req)
	return record.Key, err
}

// prepared makes each call after its Prepare, which goes to the store and not to a transaction.
func (c *child) prepared(ctx context.Context) (contender, error) {
	t, err := c.transport(ctx)
	who := c.through(t)
	send := who.call
	who.call = func(ctx context.Context, id string) error {
		if _, err := c.prepare(ctx, t, c.catalog, id); err != nil {
			return err
		}
		return send(ctx, id)
	}
	return who, err
}

const withPrepare = "prepare"

// order commits a transaction that stores an order, with or without its operation.
func (c *child) order(ctx context.Context) (contender, error) {
	const create, insert = "CREATE TABLE orders (id text PRIMARY KEY, key text)", "INSERT INTO orders VALUES ($1, $2)"
	t, err := c.transport(ctx)
	if err != nil {
		return contender{}, err
	}
	who := contender{local: true}
	prepare := func(context.Context, keystore.Store, string) (key string, err error) { return "", nil }
	if c.Variant == withPrepare {
		who.stored = c.count(keystore.Prepared)
		prepare = func(ctx context.Context, tx keystore.Store, id string) (string, error) {
			return c.prepare(ctx, t, tx, id)
		}
	}
	if store, ok := c.catalog.(*postgres.Store); ok {
		pool, err := c.connect(ctx)
		if err != nil {
			return contender{}, err
		}
		who.call = func(ctx context.Context, id string) error {
			return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				key, err := prepare(ctx, store.InTx(tx), id)
				if err != nil {
					return err
				}
				return errorOf(tx.Exec(ctx, insert, id, key))
			})
		}
		return who, errorOf(pool.Exec(ctx, create))
	}
	db, err := sqlite.OpenDB(ctx, c.Place.Address)
	if err != nil {
		return contender{}, err
	}
	who.call = func(ctx context.Context, id string) error {
		return inTx(ctx, db, func(tx *sql.Tx) error {
			key, err := prepare(ctx, c.catalog.(*sqlite.Store).InTx(tx), id)
			if err != nil {
				return err
			}
			return errorOf(tx.ExecContext(ctx, insert, id, key))
		})
	}
	return who, errorOf(db.ExecContext(ctx, create))
}

func inTx(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
