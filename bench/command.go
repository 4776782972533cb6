package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/saferetry/saferetry/keystore"
)

// commandLines are the uses of cmd/saferetry that are timed, with what each must print.
// ID stands for the store's oldest operation.
var commandLines = []struct{ args, prints string }{
	{"status", profile.Name},
	{"list --limit 50", "ID"},
	{"list --state open", ""},
	{"list ID", "ID"}, // a search, which reads every record
	{"show ID", "ID"},
}

func commandGauges(prefix string) (gauges []gauge) {
	for _, line := range commandLines {
		gauges = append(gauges, gauge{prefix + "the command `saferetry " + line.args + "`", line.args, "ms", 0})
	}
	return gauges
}

// wantsCommand reports whether a row is chosen and the command builds. If it does not,
// the run goes on to its other figures, and fails at the end.
func (b *bench) wantsCommand(ctx context.Context, gauges []gauge) bool {
	if !b.wants(gauges) {
		return false
	}
	if b.command == "" {
		b.command = filepath.Join(b.scratch, "saferetry")
		_, b.buildErr = output(exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", b.command, "./cmd/saferetry"))
	}
	return b.buildErr == nil
}

func (b *bench) commands(ctx context.Context) error {
	small, large := max(b.records/1000, 10), max(b.records/20, 20)
	var rows [][]string
	for _, store := range durableStores {
		gauges := commandGauges(storeNames[store] + ", ")
		if !b.wantsCommand(ctx, gauges) {
			continue
		}
		onSmall, onLarge := trial{Task: "fill+command", Store: store, Records: small}, trial{Task: "fill+command", Store: store, Records: large}
		all, err := b.interleave(ctx, b.plan(1, 0), []trial{onSmall, onLarge})
		if err != nil {
			return err
		}
		for _, g := range gauges {
			if s, l := all.of(onSmall, g.figure), all.of(onLarge, g.figure); len(all) > 0 && b.rows.MatchString(g.name) {
				rows = append(rows, []string{g.name, s.String(), l.String(), l.over(s).String()})
			}
		}
	}
	b.table("The command", "Milliseconds from start to exit: the median of 3 runs.",
		fmt.Sprintf("Store and command|%s records|%s records|Ratio", number(float64(small)), number(float64(large))), rows)
	return nil
}

func (c *child) command(ctx context.Context) (figures, error) {
	if _, err := c.config(ctx); err != nil {
		return nil, err
	}
	oldest, err := c.catalog.Page(ctx, keystore.Filter{}, keystore.Cursor{}, 1)
	if err != nil {
		return nil, err
	}
	withID, f := strings.NewReplacer("ID", oldest[0].ID).Replace, figures{}
	for _, line := range commandLines {
		ms, err := timings(3, func() error {
			cmd := exec.CommandContext(ctx, c.Command, strings.Fields(withID(line.args))...)
			cmd.Env = []string{"SAFERETRY_STORE=" + c.Place.Address, "SAFERETRY_SECRET=" + secret}
			out, err := output(cmd)
			if err == nil && !bytes.Contains(out, []byte(withID(line.prints))) {
				return fmt.Errorf("unexpected output: %s", out)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("saferetry %s: %w", line.args, err)
		}
		f[line.args] = ms.median()
	}
	return f, nil
}
