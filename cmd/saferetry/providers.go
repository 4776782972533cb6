package main

import (
	"context"
	"slices"
	"strings"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// stockProfile returns the profile that this release ships under a name.
func stockProfile(name string) (provider.Profile, bool) {
	for _, p := range []provider.Profile{provider.Vellus(), provider.Xfin(), provider.PegaVez(), provider.Stripe(), provider.Adyen(), provider.Mollie()} {
		if p.Name == name {
			return p, true
		}
	}
	return provider.Profile{}, false
}

var nameSeparators = strings.NewReplacer(" ", "", "-", "", "_", "")

// foldName makes "Pega Vez" and "pega-vez" the same as "pegavez".
func foldName(name string) string { return strings.ToLower(nameSeparators.Replace(name)) }

// providerNamed returns a provider's name as the store spells it, or "" for "". A
// name that is nobody's is an error, so that a typing slip does not read as "none".
func providerNamed(ctx context.Context, s store, typed string) (string, error) {
	if typed == "" {
		return "", nil
	} else if foldName(typed) == "" { // as a filter, that would select every provider
		return "", fail(exitUsage, "no provider is called %q", typed)
	}
	for _, name := range []string{typed, foldName(typed)} { // spares the count, which reads every record
		if page, err := s.Page(ctx, keystore.Filter{Provider: name}, keystore.Cursor{}, 1); err != nil || len(page) > 0 {
			return name, err
		}
	}
	tallies, err := s.Count(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, t := range tallies {
		names = append(names, t.Provider)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return foldName(name) == foldName(typed) }); i >= 0 {
		return names[i], nil
	}
	if p, ok := stockProfile(foldName(typed)); ok {
		return p.Name, nil
	}
	slices.Sort(names)
	return "", fail(exitUsage, "no provider is called %q; this store has operations of %q", typed, slices.Compact(names))
}
