package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

type resumeView struct {
	ID     string         `json:"id"`
	State  keystore.State `json:"state"`
	Detail string         `json:"detail,omitempty"`
}

var resumeCodes = map[keystore.State]int{keystore.Failed: exitFailed, keystore.Pending: exitPending, keystore.Unknown: exitUnknown}

func (a *app) resume() *cobra.Command {
	timeout := ageFlag{3 * time.Minute}
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Resend a pending operation under its own key",
		Long: `Resend a pending operation, with its stored bytes and its own key, until the
provider's answer is clear. For one that has an outcome, report it and send nothing.
The application hears of a new outcome through its Recover handler.

The application's token or API key must be in SAFERETRY_CREDENTIAL_<PROVIDER>. An
operation that is only prepared, or whose profile is not a stock one, is refused.`,
		Example: "  saferetry resume order-42/payout   # with SAFERETRY_CREDENTIAL_XFIN set",
		Args:    oneID,
		RunE: a.run(func(ctx context.Context, args []string) error {
			s, err := a.open(ctx, sealedToo)
			if err != nil {
				return err
			}
			defer s.Close()
			r, err := load(ctx, s, args[0])
			if err != nil {
				return err
			}
			v := resumeView{r.ID, r.State, "It had this outcome already, so nothing was sent."}
			if needsSending(&r) {
				if v, err = a.resend(ctx, s, &r, timeout.Duration); err != nil {
					return err
				}
			}
			if a.json {
				a.out.json(v)
			} else if a.out.line("%s: %s", v.ID, meanings[v.State]); v.Detail != "" {
				a.out.line("%s", v.Detail)
			}
			if v.State == keystore.Succeeded {
				return nil
			}
			a.notes.line("For what to do next: %s", commandFor("show", r.ID, ""))
			return &exitError{code: resumeCodes[v.State]}
		}),
	}
	cmd.Flags().Var(&timeout, "timeout", "how long to keep trying")
	return cmd
}

var errOtherScope = errors.New("the key's scope differs")

func (a *app) resend(ctx context.Context, s store, r *keystore.Record, timeout time.Duration) (resumeView, error) {
	v := resumeView{ID: r.ID}
	if err := resendable(r); err != nil {
		return v, fail(exitRefused, "nothing was sent, because %w. Let the application finish it, by Recover or by repeating the call", err)
	}
	variable := credentialVariable(r.Provider)
	credential := os.Getenv(variable)
	if strings.TrimSpace(credential) == "" {
		return v, fail(exitUsage, "set %s to the token or API key that the application uses at %s", variable, r.BaseURL)
	}
	t, err := transportFor(r, saferetry.Config{
		Store: forResume(s), Credential: saferetry.Static(credential),
		Retry: saferetry.RetryPolicy{MaxElapsed: timeout}, Hook: a.noteAttempt,
	})
	if err != nil {
		return v, err
	}
	a.notes.line("Resuming at %s, for up to %s.", r.BaseURL, span(timeout))
	resp, err := t.Resume(ctx, r.ID)
	switch {
	case err == nil:
		info, _ := saferetry.InfoOf(resp)
		v.State = info.State
		return v, resp.Body.Close()
	case errors.Is(err, errOtherScope), errors.Is(err, saferetry.ErrCredentialChanged):
		return v, fail(exitRefused, "nothing was sent or changed: either %s is not the credential that first sent it, "+
			"or the application has changed the headers of the %s profile", variable, r.Provider)
	case errors.Is(err, saferetry.ErrFailed):
		v.State = keystore.Failed
	case errors.Is(err, saferetry.ErrPending):
		v.State = keystore.Pending
	case errors.Is(err, saferetry.ErrUnknown):
		v.State = keystore.Unknown
		if failure, ok := errors.AsType[*saferetry.Error](err); ok && failure.State == keystore.Pending {
			v.State = keystore.Pending // it has no ID of the caller's, yet resume can still finish it
		}
	default:
		return v, err
	}
	v.Detail = err.Error()
	return v, nil
}

// forResume makes up for the command not being the application.
func forResume(s keystore.Store) keystore.Store {
	return watchedStore{
		store: s,
		loaded: func(r *keystore.Record) error {
			if !needsSending(r) {
				return nil
			}
			r.Recovery.Watched = true // or the application would never hear the outcome
			return resendable(r)
		},
		// An operator's wrong credential must not make an operation Unknown, which
		// would stop the application's own recovery of it.
		saving: func(r *keystore.Record) error {
			if r.Reason == keystore.CredentialChanged {
				return errOtherScope
			}
			return nil
		},
	}
}

func (a *app) noteAttempt(ctx context.Context, e saferetry.Event) context.Context {
	switch e.Kind {
	case saferetry.AttemptEnded:
		a.notes.line("Attempt %d: %s", e.Attempts, joinSet(", ", string(e.Verdict), statusText(e.Status)))
	case saferetry.Trouble:
		a.notes.line("WARNING: %v", e.Err)
	}
	return ctx
}
