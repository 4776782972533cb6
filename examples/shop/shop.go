package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

// wish is what a customer asks for: a payment of Amount, or a booking at StartsAt.
type wish struct {
	Customer string `json:"customer"`
	Amount   int64  `json:"amount,omitempty"`
	StartsAt string `json:"startsAt,omitempty"`
	Coupon   string `json:"coupon,omitempty"` // good for one order
}

type order struct {
	ID string `json:"id"`
	wish
	Status    string `json:"status"`
	Operation string `json:"operation"` // the ID under which an operator finds it
	Key       string `json:"key"`       // the one to quote to the provider's support
}

// An order starts as pending. Paid and booked are final.
const (
	pending = "pending"
	paid    = "paid"
	booked  = "booked"
	failed  = "failed"
	unknown = "unknown" // until an operator, or the reconciler, finds out
)

var (
	errNoOrder     = errors.New("there is no such order")
	errOtherOrder  = errors.New("another order has this ID")
	errCouponSpent = errors.New("the coupon has been used")
)

type shop struct {
	db           *database
	settings     settings
	log          *slog.Logger
	payments     *saferetry.Payments
	appointments *saferetry.Appointments
}

func newShop(db *database, set settings, log *slog.Logger) (*shop, error) {
	s := &shop{db: db, settings: set, log: log}
	vellus, pegaVez := set.vellus, set.pegaVez
	for _, c := range []*saferetry.Config{&vellus, &pegaVez} {
		c.Store, c.Logger = db.store, log
		c.Retry.AttemptTimeout, c.Recovery.HandlerTimeout = set.timeout, set.timeout
	}
	pegaVez.Reconciler = s.findBooking

	var err error
	if s.payments, err = saferetry.NewPayments(vellus); err != nil {
		return nil, err
	}
	if s.appointments, err = saferetry.NewAppointments(pegaVez); err != nil {
		return nil, err
	}
	return s, nil
}

// operation says what carries an order out.
func (s *shop) operation(orderID string, w wish) (c saferetry.Client, id string, p saferetry.Params) {
	id = "order-" + orderID
	if w.StartsAt != "" {
		return s.appointments.Client, id, saferetry.AppointmentParams{
			SalonID: s.settings.salon,
			Extra:   saferetry.Fields{"customer": w.Customer, "startsAt": w.StartsAt, "reference": id},
		}
	}
	return s.payments.Client, id, saferetry.PaymentParams{
		Amount: w.Amount, SellerID: s.settings.seller, BuyerID: w.Customer,
		Extra: saferetry.Fields{"reference": id},
	}
}

// place stores an order if it is new, and tries to carry it out. Repeating it is safe.
func (s *shop) place(ctx context.Context, id string, w wish) (order, error) {
	o, err := s.load(ctx, id)
	if errors.Is(err, errNoOrder) {
		if err := s.insert(ctx, id, w); err != nil {
			return order{}, err
		}
		if o, err = s.load(ctx, id); errors.Is(err, errNoOrder) {
			err = errCouponSpent
		}
	}
	switch {
	case err != nil:
		return order{}, err
	case o.wish != w:
		return order{}, errOtherOrder
	case o.Status != pending:
		return o, nil
	}

	// The order is committed, so Recover will finish it even if this process dies. The
	// call only spares the customer the wait. It is Resume and not Create, which could
	// start afresh an operation that has failed or been cancelled in the meantime.
	client, _, _ := s.operation(id, w)
	callCtx, cancel := context.WithTimeout(ctx, 2*s.settings.timeout)
	defer cancel()
	_, _ = client.Resume(callCtx, o.Operation) // the outcome is in the record, and in the log
	record, err := client.Lookup(ctx, o.Operation)
	if err != nil {
		return order{}, err
	}
	if err := s.settle(ctx, record); err != nil {
		return order{}, err
	}
	return s.load(ctx, id)
}

// insert commits an order together with its operation. If its ID or its coupon is
// taken, it stores neither.
func (s *shop) insert(ctx context.Context, id string, w wish) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit

	client, operationID, params := s.operation(id, w)
	record, err := client.Prepare(ctx, s.db.inTx(tx), operationID, params)
	if errors.Is(err, saferetry.ErrMismatch) {
		return errOtherOrder
	} else if err != nil {
		return err
	}
	result, err := tx.ExecContext(ctx, `
		INSERT INTO orders (id, customer, amount, starts_at, coupon, status, operation_id, operation_key, operation_revision)
		VALUES ($1, $2, $3, $4, NULLIF($5, ''), $6, $7, $8, 0) ON CONFLICT DO NOTHING`,
		id, w.Customer, w.Amount, w.StartsAt, w.Coupon, pending, record.ID, record.Key)
	if err != nil {
		return err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == 0 {
		return err
	}
	return tx.Commit()
}

// settle copies an operation's outcome to its order. It is Recover's handler too, so it
// can run twice, late, or beside itself: the revision keeps an older record from
// overwriting a newer one. As a success is never undone, neither is paid or booked.
func (s *shop) settle(ctx context.Context, r keystore.Record) error {
	var status string
	switch {
	case r.State == keystore.Succeeded && r.Provider == "pegavez":
		status = booked
	case r.State == keystore.Succeeded:
		status = paid
	case r.State == keystore.Failed:
		status = failed
	case r.State == keystore.Unknown:
		status = unknown
	default:
		return nil // no outcome yet
	}
	_, err := s.db.ExecContext(ctx, `
		UPDATE orders SET status = $1, operation_key = $2, operation_revision = $3
		WHERE operation_id = $4 AND operation_revision < $3`,
		status, r.Key, r.Revision(), r.ID)
	return err
}

// recover finishes what crashes and outages left, and passes on what operators
// resolve, until ctx ends.
func (s *shop) recover(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.payments.Recover(ctx, s.settle) })
	group.Go(func() error { return s.appointments.Recover(ctx, s.settle) })
	return group.Wait()
}

func (s *shop) load(ctx context.Context, id string) (order, error) {
	o := order{ID: id}
	err := s.db.QueryRowContext(ctx, `
		SELECT customer, amount, starts_at, COALESCE(coupon, ''), status, operation_id, operation_key
		FROM orders WHERE id = $1`, id).Scan(&o.Customer, &o.Amount, &o.StartsAt, &o.Coupon, &o.Status, &o.Operation, &o.Key)
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoOrder
	}
	return o, err
}
