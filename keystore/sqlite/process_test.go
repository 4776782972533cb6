package sqlite_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqltest"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

const (
	claimerVariable = "SQLITE_TEST_CLAIMER"
	claims          = 400
)

func TestMain(m *testing.M) {
	if path := os.Getenv(claimerVariable); path == "" {
		m.Run()
	} else if err := claim(path); err != nil {
		log.Fatal(err)
	}
}

// claim tries to be first to save each order, and prints those that it won.
func claim(path string) error {
	store, err := sqlite.Open(context.Background(), path, sqltest.Secret)
	if err != nil {
		return err
	}
	defer store.Close()
	for i := range claims {
		r := sqltest.Order(i)
		r.Attempts = os.Getpid()
		if err := store.Save(context.Background(), r); err == nil {
			fmt.Println(i)
		} else if !errors.Is(err, keystore.ErrConflict) {
			return err
		}
	}
	return nil
}

// Four processes create one file and race for the same IDs. Two are killed once
// they have won a few; what any of them was told must hold.
func TestSeveralProcesses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.db")
	var won [4][]keystore.Record
	require.NoError(t, errors.Join(sqltest.Together(len(won), func(p int) error {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), claimerVariable+"="+path), os.Stderr
		output, err := cmd.StdoutPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			return err
		}
		killed := false
		for lines := bufio.NewScanner(output); lines.Scan(); {
			i, _ := strconv.Atoi(lines.Text())
			r := sqltest.Order(i)
			r.Attempts = cmd.Process.Pid
			if won[p] = append(won[p], r); p < 2 && len(won[p]) == 5 {
				killed = cmd.Process.Kill() == nil
			}
		}
		if err := cmd.Wait(); !killed {
			return err
		}
		return nil
	})...))

	store, told := siteAt(t, path).MustOpen(t, sqltest.Secret), 0
	for _, records := range won {
		for _, r := range records {
			sqltest.Holds(t, store, r)
			told++
		}
	}
	require.GreaterOrEqual(t, told, claims-2, "only a killed process's last win goes unreported")
}
