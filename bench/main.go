// Command bench measures saferetry against its peers, in an outage, call by call and
// at scale, and prints Markdown. It runs on Linux, and sends only to loopback
// servers of its own. README.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
)

type options struct {
	sections      string
	rows, only    regexp.Regexp
	rounds        int           // zero: the section's own
	length        time.Duration // likewise
	outage        time.Duration
	records       int
	pool, ballast int
	profileDir    string
	quiet         bool
}

var sections = map[string]func(*bench, context.Context) error{
	"peers":  (*bench).peers,
	"outage": (*bench).outages,
	"rest":   (*bench).rest,
	"scale":  (*bench).scale,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if spec := os.Getenv(jobVariable); spec != "" {
		err = work(ctx, spec)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	all := regexp.MustCompile("")
	f := flag.NewFlagSet("bench", flag.ExitOnError)
	f.StringVar(&o.sections, "sections", "peers,outage,rest,scale", "the sections to run")
	f.TextVar(&o.rows, "rows", all, "run only the rows whose first column matches this `regexp`")
	f.TextVar(&o.only, "only", all, "of those, run only the contenders whose name in the progress log matches this `regexp`; scale's limits ignore it")
	f.IntVar(&o.rounds, "rounds", 0, "rounds per contender (default: peers 5, outage 1, rest 3, scale 5)")
	f.DurationVar(&o.length, "length", 0, "length of a round, after a warm-up a third as long (default: peers 1.5s, rest 500ms, scale 1.5s)")
	f.DurationVar(&o.outage, "outage", 20*time.Second, "length of the outage")
	f.IntVar(&o.records, "records", 1_000_000, "records in scale's large store; other stores are sized in proportion")
	f.IntVar(&o.pool, "pool", 20, "PostgreSQL connections, for every contender")
	f.IntVar(&o.ballast, "ballast", 64, "MiB of idle heap in every process whose rate is measured")
	f.StringVar(&o.profileDir, "profile", "", "write each contender's CPU and heap profile, of its last round, to this `directory`")
	f.BoolVar(&o.quiet, "quiet", false, "log no progress to standard error")
	if err := f.Parse(args); err != nil {
		return o, err
	}
	switch {
	case f.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose sections with -sections", f.Arg(0))
	case min(o.rounds, o.ballast) < 0 || o.length < 0 || o.outage <= 0:
		return o, errors.New("-rounds, -ballast and -length may not be negative, and -outage must be positive")
	case o.records < 100 || o.pool < 4:
		return o, errors.New("-records must be at least 100, and -pool at least 4")
	}
	return o, nil
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	o, err := parse(args)
	if err != nil {
		return err
	}
	names := strings.Fields(strings.ReplaceAll(strings.ToLower(o.sections), ",", " "))
	for _, name := range names {
		if sections[name] == nil {
			return fmt.Errorf("no section %q: there are peers, outage, rest and scale", name)
		}
	}
	b := &bench{options: o, out: out}
	defer func() { err = errors.Join(err, b.buildErr, b.close()) }()
	if err := b.open(); err != nil {
		return err
	}
	for _, name := range names {
		if err := sections[name](b, ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if b.ran.Load() == 0 {
		return errors.New("nothing matches -sections, -rows and -only")
	}
	return b.describeMachine()
}
