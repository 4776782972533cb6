package sqlstore

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/saferetry/saferetry/keystore"
)

// knownSecret is a row of saferetry_secrets: a secret that has been an application's
// current one, and so may seal records.
type knownSecret struct {
	number  int64
	label   []byte
	retired bool // a Reseal under another secret has finished since
}

func (s *Store) knownSecrets(ctx context.Context) (known []knownSecret, err error) {
	err = s.db.Query(ctx, "SELECT number, label, retired FROM saferetry_secrets ORDER BY number", nil, func(row Row) (err error) {
		var k knownSecret
		var label string
		if err = row.Scan(&k.number, &label, &k.retired); err == nil {
			k.label, err = hex.DecodeString(label)
			known = append(known, k)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read saferetry_secrets: %w", err)
	}
	return known, nil
}

// notCurrentError is a [keystore.ErrWrongSecret] without its advice, since passing
// one more secret would not help.
type notCurrentError struct{}

func (notCurrentError) Unwrap() error { return keystore.ErrWrongSecret }
func (notCurrentError) Error() string {
	return "this is not the store's secret, or no longer: use the application's current secret; " +
		"in a rotation, first deploy the application with the new secret as its current one"
}

// checkSecrets refuses secrets that cannot open every record, or that would seal
// records which the application cannot open. It writes nothing.
func (s *Store) checkSecrets(ctx context.Context) error {
	known, err := s.knownSecrets(ctx)
	if err != nil {
		return err
	}
	current := s.codec.Labels()[0]
	if !slices.ContainsFunc(known, func(k knownSecret) bool { return bytes.Equal(k.label, current) && !k.retired }) {
		return notCurrentError{}
	}
	return s.checkMissing(ctx, known, false)
}

// enterSecret refuses secrets that cannot open every record, and enters the
// current one. In the usual case it reads one small table and writes nothing.
func (s *Store) enterSecret(ctx context.Context) error {
	current := s.codec.Labels()[0]
	for {
		known, err := s.knownSecrets(ctx)
		if err != nil {
			return err
		}
		if err := s.checkMissing(ctx, known, true); err != nil {
			return err
		}
		next := int64(1)
		for _, k := range known {
			if bytes.Equal(k.label, current) && !k.retired {
				return nil
			} else if bytes.Equal(k.label, current) {
				_, err := s.db.Exec(ctx, "UPDATE saferetry_secrets SET retired = false WHERE number = $1", k.number)
				return err
			}
			next = k.number + 1
		}
		// Of processes that start together, one gets the number; the others check again.
		added, err := s.db.Exec(ctx, "INSERT INTO saferetry_secrets (number, label, retired) VALUES ($1, $2, false) ON CONFLICT DO NOTHING",
			next, hex.EncodeToString(current))
		if err != nil {
			return fmt.Errorf("note the secret in saferetry_secrets: %w", err)
		} else if added == 1 {
			return nil
		}
	}
}

// checkMissing fails if a known secret that was not supplied is still needed.
// With forget, it deletes the retired ones that are not.
func (s *Store) checkMissing(ctx context.Context, known []knownSecret, forget bool) error {
	supplied := s.codec.Labels()
	missing := slices.DeleteFunc(slices.Clone(known), func(k knownSecret) bool {
		return slices.ContainsFunc(supplied, func(label []byte) bool { return bytes.Equal(label, k.label) })
	})
	if len(known) > 0 && len(missing) == len(known) {
		return fmt.Errorf("this is not the store's secret, which has the label %x: %w", known[len(known)-1].label, keystore.ErrWrongSecret)
	}
	for _, k := range missing {
		var id string
		inUse, err := One(ctx, s.db, "SELECT id FROM saferetry_operations WHERE substr(sealed, 1, $1) = $2 LIMIT 1",
			[]any{len(k.label), k.label}, &id)
		if err == nil && inUse {
			return fmt.Errorf("operation %q needs the secret with the label %x, which may be dropped only after a reseal: %w",
				id, k.label, keystore.ErrWrongSecret)
		}
		// One that is not retired may be the current secret of a running process.
		if err == nil && k.retired && forget {
			_, err = s.db.Exec(ctx, "DELETE FROM saferetry_secrets WHERE number = $1 AND retired", k.number)
		}
		if err != nil {
			return fmt.Errorf("check that the secret with the label %x is out of use: %w", k.label, err)
		}
	}
	return nil
}
