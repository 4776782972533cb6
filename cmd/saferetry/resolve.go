package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

// maxResource is saferetry.Resolve's own limit.
const maxResource = 10 << 20

type resolveOptions struct {
	happened, didNot, yes        bool
	note, by, resource, revision string
}

func (a *app) resolve() *cobra.Command {
	var o resolveOptions
	cmd := &cobra.Command{
		Use:   "resolve ID (--happened | --did-not-happen) --note TEXT",
		Short: "Record what you found out at the provider",
		Long: `Record that an operation happened, or that it did not. It sends nothing; the
application hears of it through its Recover handler.

It shows the operation and asks first. If the operation changes before you answer,
nothing is recorded. A wrong --did-not-happen leads to a duplicate.`,
		Example: `  saferetry resolve order-42/charge --happened --note "Vellus ticket 8812: captured"`,
		Args:    oneID,
		PreRunE: notBlank("resource", "revision"),
		RunE: a.run(func(ctx context.Context, args []string) error {
			res, err := o.resolution()
			if err != nil {
				return &exitError{exitUsage, err}
			}
			if !o.yes {
				if err := a.canAsk(); err != nil {
					return err
				}
			}
			s, err := a.open(ctx, sealedToo)
			if err != nil {
				return err
			}
			defer s.Close()
			return a.settle(ctx, s, args[0], res, &o)
		}),
	}
	f := cmd.Flags()
	f.BoolVar(&o.happened, "happened", false, "the provider carried it out")
	f.BoolVar(&o.didNot, "did-not-happen", false, "the provider certainly did not; also cancels a prepared operation")
	f.StringVar(&o.note, "note", "", "how you know, for the operation's history (required)")
	f.StringVar(&o.by, "by", "", "who decided (default your login name)")
	f.StringVar(&o.resource, "resource", "", "`file` with the provider's JSON for what happened, which later calls get as their answer")
	f.StringVar(&o.revision, "revision", "", "go ahead only if the operation is still as it was when show printed this revision")
	f.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (o *resolveOptions) resolution() (res saferetry.Resolution, err error) {
	res = saferetry.Resolution{Finding: saferetry.Happened, Note: strings.TrimSpace(o.note), By: o.by}
	switch {
	case o.happened == o.didNot:
		return res, errors.New("give one of --happened and --did-not-happen")
	case strings.Trim(res.Note, ". ") == "": // such as the "..." in a command that show suggested
		return res, errors.New("give --note, which says how you know: a ticket, a resource's ID, or where you looked")
	case o.didNot:
		res.Finding = saferetry.DidNotHappen
	}
	if u, err := user.Current(); res.By == "" && err == nil {
		res.By = u.Username
	}
	if o.resource != "" {
		res.Resource, err = readResource(o.resource)
	}
	return res, err
}

func readResource(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--resource names a file: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxResource+1))
	switch text := strings.TrimPrefix(string(data), "\ufeff"); {
	case err != nil:
		return nil, err
	case len(data) > maxResource:
		return nil, fmt.Errorf("the resource is over the limit of %d bytes", maxResource)
	case !json.Valid([]byte(text)):
		return nil, fmt.Errorf("%q does not hold JSON in UTF-8", path)
	case strings.TrimSpace(text) == "null":
		return nil, fmt.Errorf("%q holds only null: give the provider's JSON, or leave --resource out", path)
	default:
		return []byte(text), nil
	}
}

var (
	errChanged   = errors.New("it has changed since you looked")
	errRehearsed = errors.New("only a rehearsal")
)

func (a *app) settle(ctx context.Context, s store, id string, res saferetry.Resolution, o *resolveOptions) error {
	seen, err := load(ctx, s, id)
	if err != nil {
		return err
	}
	want := revision(&seen)
	if o.revision != "" {
		want = strings.ToLower(strings.TrimSpace(o.revision))
	}
	asSeen := watchedStore{store: s, loaded: func(r *keystore.Record) error {
		if revision(r) != want {
			return errChanged
		}
		return nil
	}}
	before := viewOfRecord(&seen, false)
	before.print(a.notes, time.Now())
	a.notes.line("")

	// A rehearsal finds what Resolve would refuse, before the operator is asked.
	rehearsal := asSeen
	rehearsal.saving = func(*keystore.Record) error { return errRehearsed }
	switch _, err := saferetry.Resolve(ctx, rehearsal, seen.ID, res); {
	case err == nil && res.Resource != nil:
		return fail(exitRefused, "%q was NOT stored: the operation had succeeded already, and keeps the answer that it has", o.resource)
	case err == nil:
		a.printResolved(&seen, "It had succeeded already, so nothing was changed.")
		return nil
	case !errors.Is(err, errRehearsed):
		return notResolved(err, &seen)
	}
	a.notes.paragraph("WARNING: ", warning(&seen, res.Finding))
	if !o.yes {
		if err := a.confirm(ctx, fmt.Sprintf("Record that it %s?", res.Finding)); err != nil {
			return err
		}
	}
	r, err := saferetry.Resolve(ctx, asSeen, seen.ID, res)
	if err != nil {
		return notResolved(err, &seen)
	}
	a.printResolved(&r, "The application's Recover handler will be told.")
	return nil
}

func notResolved(err error, seen *keystore.Record) error {
	switch {
	case errors.Is(err, errChanged), errors.Is(err, keystore.ErrNotFound):
		return fail(exitLookAgain, "nothing was recorded, because %w: %s", errChanged, commandFor("show", seen.ID, ""))
	case errors.Is(err, saferetry.ErrTooSoon):
		return &exitError{exitLookAgain, err}
	case errors.Is(err, saferetry.ErrInvalid):
		return &exitError{exitUsage, err}
	case seen.State == keystore.Succeeded:
		return &exitError{exitRefused, err}
	}
	return err
}

// warning says what the finding costs if it is wrong.
func warning(r *keystore.Record, finding saferetry.Finding) string {
	switch {
	case finding == saferetry.Happened && (r.State == keystore.Prepared || r.State == keystore.Failed):
		return "the store shows that it has had no effect. Once recorded as having happened it is never sent, and the application treats it as done. This cannot be undone."
	case finding == saferetry.Happened:
		return "the application will treat it as done, and never send it again. If it did not happen, nobody gets the money or the booking. This cannot be undone."
	case r.State == keystore.Prepared:
		return "this cancels it. It has had no effect, and the application will be told that it failed."
	}
	text := "this retires its key, so the next try is a new request to the provider. If it did happen, it will then happen TWICE: a second charge, payout or booking."
	switch {
	case r.State == keystore.Pending && time.Now().Before(r.KeyExpires):
		text += " It is still pending: resending it under its own key would settle it with no such risk."
	case r.Provider == "vellus" && r.State != keystore.Failed:
		text += " Absence from Vellus's transactions is no proof: get the word of its support."
	}
	return text
}

func (a *app) printResolved(r *keystore.Record, remark string) {
	if a.json {
		a.out.json(viewOfRecord(r, false))
		return
	}
	a.out.line("%s: %s. %s", r.ID, meanings[r.State], remark)
}
