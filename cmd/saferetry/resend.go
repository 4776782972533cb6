package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

// maxBody is the most that an application can allow a body to be.
const maxBody = 256 << 20

// credentialVariable is per provider, so that no provider is sent another's secret.
func credentialVariable(provider string) string {
	return "SAFERETRY_CREDENTIAL_" + strings.ToUpper(provider)
}

// needsSending reports whether Resume would do more than report the stored outcome.
func needsSending(r *keystore.Record) bool {
	return !r.State.Settled() && (r.State != keystore.Unknown || r.Reason == keystore.CredentialChanged)
}

// transportFor completes c from r, for the stock profile of r's provider.
func transportFor(r *keystore.Record, c saferetry.Config) (*saferetry.Transport, error) {
	p, ok := stockProfile(r.Provider)
	if !ok {
		return nil, fmt.Errorf("only the application knows the rules of its profile, %q", r.Provider)
	}
	c.BaseURL, c.Account, c.MaxRequestBytes = r.BaseURL, r.Account, maxBody
	return saferetry.NewTransport(p, c)
}

// resendable returns nil if r is just as the stock profile would have stored it.
// A record names its profile but does not hold it, and an application may have
// changed one under the same name. The key's header and scope are not checked
// here: the library compares their hash before it sends.
func resendable(r *keystore.Record) error {
	scratch := keystore.NewMemory()
	t, err := transportFor(r, saferetry.Config{Store: scratch, Credential: saferetry.Static("unused")})
	if err != nil {
		return err
	}
	if r.State == keystore.Prepared {
		return errors.New("it has not reached the provider yet, so nothing shows which profile and credential it is meant for")
	}
	changed := func(what string) error {
		return fmt.Errorf("the application has changed the %s profile, or uses another release of it: %s", r.Provider, what)
	}
	p, _ := stockProfile(r.Provider)
	if life := r.KeyExpires.Sub(r.FirstSent); (life - (p.KeyTTL - p.KeyTTL/24)).Abs() > time.Second {
		return changed("it resends a key for " + span(life))
	}

	req, err := http.NewRequest(r.Request.Method, r.Request.URL, bytes.NewReader(r.Request.Body))
	if err != nil {
		return errors.New("its stored URL is not valid") // err quotes the query
	}
	maps.Copy(req.Header, r.Request.Header)
	req.Host = req.Header.Get("Host")
	twin, err := t.Prepare(context.Background(), scratch, r.ID, req)
	switch {
	case err != nil:
		return changed("its route takes no key in the stock one")
	case twin.Fingerprint != r.Fingerprint || !maps.EqualFunc(twin.Request.Header, r.Request.Header, slices.Equal):
		return changed("it keeps other headers")
	}
	return nil
}
