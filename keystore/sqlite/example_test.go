package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

const secret = "for examples only: yours comes from the environment"

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(ctx, filepath.Join(dir, "keys.db"), secret)
	check(err)
	defer store.Close() // until then, it is a Config.Store

	_, err = sqlite.Open(ctx, filepath.Join(dir, "keys.db"), "some other secret, long enough to be accepted")
	fmt.Println("wrong secret:", errors.Is(err, keystore.ErrWrongSecret))
	// Output: wrong secret: true
}

func ExampleStore_InTx() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"), secret)
	check(err)
	defer store.Close()
	db, err := sqlite.OpenDB(ctx, filepath.Join(dir, "shop.db"))
	check(err)
	defer db.Close()

	tx, err := db.BeginTx(ctx, nil)
	check(err)
	// An application passes store.InTx(tx) to Prepare, which saves the record.
	check(store.InTx(tx).Save(ctx, keystore.Record{ID: "order-42/charge", State: keystore.Prepared, Version: 1}))
	check(tx.Rollback())

	_, err = store.Load(ctx, "order-42/charge")
	fmt.Println(err)
	// Output: keystore: no such operation
}
