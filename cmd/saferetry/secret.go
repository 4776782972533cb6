package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry/keystore"
)

func (a *app) secret() *cobra.Command {
	return &cobra.Command{
		Use:     "secret",
		Short:   "Make a new random secret for a store",
		Long:    "Print a new random secret for a store. Nothing is saved: put it in your secret manager.",
		Example: "  export SAFERETRY_SECRET=$(saferetry secret)",
		Args:    noArgs,
		RunE: a.run(func(context.Context, []string) error {
			random := make([]byte, keystore.MinSecretLength)
			if _, err := rand.Read(random); err != nil {
				return err
			}
			if secret := hex.EncodeToString(random); a.json {
				a.out.json(map[string]string{"secret": secret})
			} else {
				a.out.line("%s", secret)
			}
			return nil
		}),
	}
}
