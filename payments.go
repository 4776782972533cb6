package saferetry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/saferetry/saferetry/provider"
)

// Payments is a client for Vellus Payments. Its page shows no field of any answer,
// so read those with [Result.Decode].
//
// Vellus is still rolling its idempotency contract out. Set [Config.Routes] to the
// routes that its changelog has announced; a call to any other is then refused.
type Payments struct{ Client }

// NewPayments returns a Vellus client. The credential is an access token.
func NewPayments(c Config) (*Payments, error) {
	client, err := newClient(provider.Vellus(), c)
	if err != nil {
		return nil, err
	}
	return &Payments{client}, nil
}

// PaymentParams describes a payment.
type PaymentParams struct {
	Amount   int64 // a positive whole number, sent as it is; the page's example is 1590
	SellerID string
	BuyerID  string
	Extra    Fields
}

func (p PaymentParams) call() (Call, error) {
	if p.Amount <= 0 {
		return Call{}, fmt.Errorf("the amount is %d, and must be more than zero", p.Amount)
	}
	return jsonCall(http.MethodPost, "/v2/payment", Fields{"amount": p.Amount, "sellerId": p.SellerID, "buyerId": p.BuyerID}, p.Extra)
}

// Create makes a payment, at most once for the operation id.
func (s *Payments) Create(ctx context.Context, id string, p PaymentParams) (*Result, error) {
	return s.keyed(ctx, id, p)
}

// ReverseParams describes the reversal of a payment. The page shows none of its fields.
type ReverseParams struct{ Extra Fields }

func (p ReverseParams) call() (Call, error) {
	return jsonCall(http.MethodPut, "/v2/payment/reverse", nil, p.Extra)
}

// Reverse reverses a payment, at most once for the operation id.
func (s *Payments) Reverse(ctx context.Context, id string, p ReverseParams) (*Result, error) {
	return s.keyed(ctx, id, p)
}

// RechargeParams describes a recharge. The page shows none of its fields.
type RechargeParams struct{ Extra Fields }

func (p RechargeParams) call() (Call, error) {
	return jsonCall(http.MethodPost, "/v2/payment/recharge", nil, p.Extra)
}

// CreateRecharge makes a recharge, at most once for the operation id.
func (s *Payments) CreateRecharge(ctx context.Context, id string, p RechargeParams) (*Result, error) {
	return s.keyed(ctx, id, p)
}

// CancelRechargeParams names the recharge to cancel.
type CancelRechargeParams struct {
	RechargeID string
	Extra      Fields
}

func (p CancelRechargeParams) call() (Call, error) {
	recharge, err := segment("RechargeID", p.RechargeID)
	if err != nil {
		return Call{}, err
	}
	return jsonCall(http.MethodPost, "/v2/payment/recharge/"+recharge+"/cancel", nil, p.Extra)
}

// CancelRecharge cancels a recharge, at most once for the operation id.
func (s *Payments) CancelRecharge(ctx context.Context, id string, p CancelRechargeParams) (*Result, error) {
	return s.keyed(ctx, id, p)
}

// ListTransactions reads transactions. It is retried, and takes no key. query may be nil.
func (s *Payments) ListTransactions(ctx context.Context, query url.Values) (*Result, error) {
	return s.Do(ctx, "", Call{Method: http.MethodGet, Path: "/v2/payment/transactions", Query: query})
}
