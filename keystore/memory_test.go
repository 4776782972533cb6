package keystore_test

import (
	"testing"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

func TestMemoryConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Harness {
		memory := keystore.NewMemory()
		return storetest.Harness{Open: func() keystore.Store { return memory }}
	})
}
