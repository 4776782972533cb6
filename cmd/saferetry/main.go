// Saferetry is the operator's command: it finds, explains and settles the
// operations in a store, beside the running application. See "saferetry help".
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{in: os.Stdin, out: &printer{w: os.Stdout}, notes: &printer{w: os.Stderr}}
	os.Exit(a.execute(ctx))
}

// app is what the subcommands share.
type app struct {
	in    *os.File
	out   *printer // results
	notes *printer // questions, progress and errors

	storeFlag string
	json      bool
}

func (a *app) execute(ctx context.Context) int {
	cmd, err := a.root().ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	e, ours := errors.AsType[*exitError](err)
	if !ours { // cobra turned the command line down
		a.notes.text("saferetry: " + err.Error())
		a.notes.line("See: %s --help", cmd.CommandPath())
		return exitUsage
	}
	if e.err != nil {
		text := strings.TrimPrefix(e.err.Error(), "saferetry: ")
		if errors.As(e.err, new(*pgconn.ConnectError)) { // it has a line for each try
			text = strings.NewReplacer(":\n\t", ": ", "\n\t", "; ", "\n", "; ").Replace(text)
		}
		a.notes.line("saferetry: %s", text)
	}
	return e.code
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "saferetry",
		Short: "Find, explain and settle the operations in a saferetry store",
		Long: `Find, explain and settle the operations in a saferetry store.
It is safe to use beside the running application. All times are in UTC.

Environment:
  SAFERETRY_STORE                 an SQLite file, or a postgres:// URL
  SAFERETRY_SECRET                the store's secret; status and list need none
  SAFERETRY_OLDER_SECRET          a secret being replaced; more go in ..._2, ..._3
  SAFERETRY_CREDENTIAL_<PROVIDER> the token or API key for resume, as in ..._XFIN

` + exitCodeHelp,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	root.PersistentFlags().StringVar(&a.storeFlag, "store", "", "SQLite `file`, or postgres:// URL without a password (default $SAFERETRY_STORE)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
	root.AddCommand(a.status(), a.list(), a.show(), a.resolve(), a.resume(), a.purge(), a.reseal(), a.secret(), a.sandbox())
	return root
}

// run makes do a command's body. An error with no exit code of its own, or output
// that could not be written, gives exitFault.
func (a *app) run(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := do(cmd.Context(), args)
		if a.out.err != nil {
			return fail(exitFault, "write the output: %w", a.out.err)
		}
		if _, coded := errors.AsType[*exitError](err); err != nil && !coded {
			return &exitError{exitFault, err}
		}
		return err
	}
}

// noArgs does not quote what it refuses, which may be a URL with a password.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument; the store goes in --store or %s", cmd.Name(), envStore)
	}
	return nil
}

// notBlank refuses these flags when they are given empty, as by a variable that is
// not set, since that would read as leaving them out.
func notBlank(names ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if f := cmd.Flag(name); f.Changed && strings.TrimSpace(f.Value.String()) == "" {
				return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
			}
		}
		return nil
	}
}

func oneID(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one operation ID, such as order-42/charge, and got %d arguments", cmd.Name(), len(args))
	}
	return nil
}
