// Command shop is a small HTTP shop that takes Vellus payments and Pega Vez bookings.
// Each order is stored in one transaction with its operation, so a committed order is
// carried out at most once, whatever crashes, and a rolled-back one never is.
//
//	go run ./examples/shop
//
// With no settings it runs on a temporary SQLite file and its own sandbox; -h lists
// them. Any number of shops can share one database.
//
// It has no log-in and no price list, so it listens on loopback unless told otherwise.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx, os.Args[1:], os.Getenv, os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) error {
	set, err := readSettings(args, getenv, stderr)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(stderr, nil))
	cleanUp, err := set.complete(log)
	if err != nil {
		return err
	}
	defer cleanUp()

	db, err := openDatabase(ctx, set.database, set.secret)
	if err != nil {
		return err
	}
	defer db.close()
	s, err := newShop(db, set, log)
	if err != nil {
		return err
	}

	listener, err := net.Listen("tcp", set.listen)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, `Listening on http://%s
Try:
  curl -X PUT http://%[1]s/orders/1 -d '{"customer": "maria", "amount": 1590}'
  curl -X PUT http://%[1]s/orders/2 -d '{"customer": "maria", "startsAt": "2030-01-31T10:00:00Z"}'
  curl http://%[1]s/orders/1
`, listener.Addr())

	server := &http.Server{Handler: s.routes(), ReadTimeout: 10 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.recover(ctx) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		return server.Shutdown(context.WithoutCancel(ctx)) // each request has its own deadline
	})
	return group.Wait()
}
