package keystore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// exampleStore holds three old operations.
func exampleStore() *keystore.Memory {
	store := keystore.NewMemory()
	for id, state := range map[string]keystore.State{"order-1": keystore.Succeeded, "order-2": keystore.Unknown, "order-3": keystore.Failed} {
		if err := store.Save(context.Background(), keystore.Record{ID: id, State: state, Version: 1, Created: longAgo, Updated: longAgo}); err != nil {
			log.Fatal(err)
		}
	}
	return store
}

func ExampleList() {
	unknown := keystore.Filter{States: []keystore.State{keystore.Unknown}}
	for operation, err := range keystore.List(context.Background(), exampleStore(), unknown) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(operation.ID, operation.State)
	}
	// Output: order-2 unknown
}

func ExamplePurge() {
	result, err := keystore.Purge(context.Background(), exampleStore(), keystore.PurgeOptions{Before: time.Now().AddDate(0, 0, -90)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", result)
	// Output: {Tombstoned:1 Deleted:1 Unreadable:0}
}

func ExampleCodec() {
	codec, err := keystore.NewCodec("for examples only: yours comes from the environment")
	if err != nil {
		log.Fatal(err)
	}
	sealed := codec.Seal(keystore.Record{ID: "order-1", State: keystore.Pending, Version: 1})
	r, err := codec.Open("order-1", sealed)
	fmt.Println(r.State, err)
	_, err = codec.Open("order-2", sealed)
	fmt.Println(err)
	// Output:
	// pending <nil>
	// open operation "order-2": keystore: the stored record is damaged: restore it from a backup
}
