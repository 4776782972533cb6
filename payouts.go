package saferetry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/shopspring/decimal"

	"github.com/saferetry/saferetry/provider"
)

// Payouts is a client for Xfin payouts.
type Payouts struct{ Client }

// NewPayouts returns an Xfin client. The credential is an API key.
func NewPayouts(c Config) (*Payouts, error) {
	client, err := newClient(provider.Xfin(), c)
	if err != nil {
		return nil, err
	}
	return &Payouts{client}, nil
}

// PayoutParams describes a payout.
type PayoutParams struct {
	// AmountBRL is more than zero, with two decimal places at most. It is never rounded.
	AmountBRL      decimal.Decimal
	ReceiverWallet string
	PixKey         string
	PixKeyType     string // such as "EMAIL"
	Extra          Fields
}

// maxAmountExponent keeps a value such as 1e999999999 from being written out in digits.
const maxAmountExponent = 100

func (p PayoutParams) call() (Call, error) {
	switch amount := p.AmountBRL; {
	case amount.Exponent() > maxAmountExponent || amount.Exponent() < -maxAmountExponent:
		return Call{}, errors.New("the amount is far out of range")
	case !amount.IsPositive():
		return Call{}, fmt.Errorf("the amount is %s, and must be more than zero", amount)
	case !amount.Equal(amount.Truncate(2)):
		return Call{}, fmt.Errorf("the amount %s has more than two decimal places: round it first", amount)
	}
	return jsonCall(http.MethodPost, "/v1/payouts", Fields{
		"amount_brl":      json.Number(p.AmountBRL.StringFixed(2)),
		"receiver_wallet": p.ReceiverWallet,
		"pix_key":         p.PixKey,
		"pix_key_type":    p.PixKeyType,
	}, p.Extra)
}

// Payout is a payout as Xfin first described it. A new one has the status "PENDING":
// it was accepted, and the money has not arrived yet.
//
// ID is Xfin's; the operation's is Info.ID.
type Payout struct {
	Result        `json:"-"`
	ID            string          `json:"id"`
	Status        string          `json:"status"`
	AmountBRL     decimal.Decimal `json:"amount_brl"`
	MinAmountUSDT decimal.Decimal `json:"min_amount_usdt"`
	PixCopyPaste  string          `json:"pix_copy_paste"`
}

// Create makes a payout, at most once for the operation id. A replay from Xfin that
// shows another amount gives [ErrUnknown] and [ErrMismatch], never a success.
func (s *Payouts) Create(ctx context.Context, id string, p PayoutParams) (*Payout, error) {
	res, err := s.keyed(ctx, id, p)
	if err != nil {
		return nil, err
	}
	payout := &Payout{Result: *res}
	if payout.DecodeErr = res.Decode(payout); payout.DecodeErr == nil && payout.ID == "" {
		payout.DecodeErr = errors.New("saferetry: the call succeeded, but its answer has no id")
	}
	return payout, nil
}
