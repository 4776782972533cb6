//go:build !unix

package pgtest

import (
	"fmt"
	"syscall"
)

type account struct{}

func serverAccount() (account, error) {
	return account{}, fmt.Errorf("a throw-away server needs a Unix shell, which is %w", ErrNotInstalled)
}

func (account) attributes() *syscall.SysProcAttr { return nil }

func (account) own(string) error { return nil }
