package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

type settings struct {
	listen, database, secret string
	seller, salon            string
	timeout                  time.Duration
	vellus, pegaVez          saferetry.Config // how to reach each provider
}

// readSettings prefers a flag to its variable. Secrets have no flag, since anyone on
// the machine can read a command line.
func readSettings(args []string, getenv func(string) string, usage io.Writer) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("shop", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.Usage = func() {
		fmt.Fprintln(usage, "Usage: shop [flags]\nSAFERETRY_SECRET, VELLUS_TOKEN and PEGAVEZ_TOKEN are read from the environment.")
		flags.PrintDefaults()
	}
	text := func(value *string, name, variable, fallback, help string) {
		flags.StringVar(value, name, fallback, help+"; or set "+variable)
		*value = cmp.Or(getenv(variable), fallback) // not as the default, which -h prints
	}
	text(&s.listen, "listen", "SHOP_LISTEN", "127.0.0.1:8080", "the `address` to serve on")
	text(&s.database, "db", "SHOP_DB", "", "an SQLite `file` or a postgres:// URL (shop.db once there is a secret)")
	text(&s.vellus.BaseURL, "vellus", "VELLUS_URL", "", "Vellus's base `URL`")
	text(&s.pegaVez.BaseURL, "pegavez", "PEGAVEZ_URL", "", "Pega Vez's base `URL`")
	text(&s.seller, "seller", "VELLUS_SELLER", "salao-da-ana", "the shop's seller `ID` at Vellus")
	text(&s.salon, "salon", "PEGAVEZ_SALON", "salao-da-ana", "the shop's salon `ID` at Pega Vez")
	flags.DurationVar(&s.timeout, "timeout", 15*time.Second, "the limit on one attempt, and on one update of an order")
	if err := flags.Parse(args); err != nil {
		return s, err
	}

	s.secret = getenv("SAFERETRY_SECRET")
	vellusToken, pegaVezToken := getenv("VELLUS_TOKEN"), getenv("PEGAVEZ_TOKEN")
	s.vellus.Credential, s.pegaVez.Credential = saferetry.Static(vellusToken), saferetry.Static(pegaVezToken)
	switch live := s.vellus.BaseURL != ""; {
	case flags.NArg() > 0:
		return s, fmt.Errorf("%q is not a flag: see -h", flags.Arg(0))
	case s.timeout <= 0:
		return s, errors.New("-timeout must be more than zero")
	case live != (s.pegaVez.BaseURL != ""):
		return s, errors.New("give both -vellus and -pegavez, or neither for the sandbox")
	case live && (vellusToken == "" || pegaVezToken == ""):
		return s, errors.New("set VELLUS_TOKEN and PEGAVEZ_TOKEN")
	case s.secret == "" && (live || s.database != ""):
		return s, errors.New("set SAFERETRY_SECRET, say to the output of `openssl rand -base64 32`, and keep it: it seals the stored requests")
	}
	return s, nil
}

// complete supplies what was left out: fake providers, and with no secret a database
// that lasts until cleanUp.
func (s *settings) complete(log *slog.Logger) (cleanUp func(), err error) {
	if s.vellus.BaseURL == "" {
		log.Warn("no provider URL: orders go to a sandbox in this process, and no money moves")
		s.vellus, s.pegaVez = inSandbox(sandbox.NewVellus()), inSandbox(sandbox.NewPegaVez())
	}
	if s.secret != "" {
		s.database = cmp.Or(s.database, "shop.db")
		return func() {}, nil
	}
	log.Warn("no SAFERETRY_SECRET: orders are kept in a temporary file until the shop stops")
	dir, err := os.MkdirTemp("", "saferetry-shop-")
	s.database, s.secret = filepath.Join(dir, "shop.db"), rand.Text()+rand.Text()
	return func() { os.RemoveAll(dir) }, err
}

func inSandbox(fake *sandbox.Provider) saferetry.Config {
	return saferetry.Config{BaseURL: sandbox.URL, Base: fake.Transport(), Credential: saferetry.Static("sandbox")}
}
