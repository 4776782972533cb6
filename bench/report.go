package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// sample is one figure from each round. An empty one was left out by -only.
type sample []float64

func (s sample) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

// String gives the median and, for several rounds, the lowest and highest.
func (s sample) String() string {
	if len(s) < 2 {
		return number(s.median())
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.median()), number(slices.Min(s)), number(slices.Max(s)))
}

// over divides round by round, since neighbours in time share the machine's mood.
func (s sample) over(other sample) (ratios sample) {
	for i := range min(len(s), len(other)) {
		ratios = append(ratios, s[i]/other[i])
	}
	return ratios
}

func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return "–"
	case math.Abs(v) >= 100 || v == math.Trunc(v):
		return humanize.Comma(int64(math.Round(v)))
	}
	return fmt.Sprintf("%.2f", v)
}

func (f figures) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, number(f[name])+" "+name)
	}
	return strings.Join(parts, "; ")
}

// verdict says whether the median meets the target.
func verdict(s sample, target string, meets func(float64) bool) string {
	switch {
	case len(s) == 0:
		return target
	case meets(s.median()):
		return target + ": met"
	}
	return target + ": **not met**"
}

func under(s sample, limit float64, unit string) string {
	return verdict(s, "under "+number(limit)+" "+unit, func(v float64) bool { return v < limit })
}

func atMost(s sample, limit float64) string {
	return verdict(s, "at most "+number(limit), func(v float64) bool { return v <= limit })
}

// table prints Markdown, or nothing if there are no rows. The header's cells are
// separated by "|".
func (b *bench) table(title, note, header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	columns := strings.Split(header, "|")
	fmt.Fprintf(b.out, "### %s\n\n%s\n\n| %s |\n|%s\n", title, note, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	for _, cells := range rows {
		fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | "))
	}
	fmt.Fprintln(b.out)
}

// match is a row that compares two rates.
type match struct {
	name   string
	ours   trial
	theirs []trial // the fastest counts
	target float64 // for ours over theirs; zero if there is none
}

func versus(name string, target float64, ours trial, theirs ...trial) match {
	return match{name, ours, theirs, target}
}

// compare measures the chosen matches in interleaved rounds and prints them. The
// header names the first three columns. It returns the trials in their order.
func (b *bench) compare(ctx context.Context, p plan, title, header string, matches []match) ([]trial, results, error) {
	matches = slices.DeleteFunc(slices.Clone(matches), func(m match) bool { return !b.rows.MatchString(m.name) })
	var trials []trial
	for _, m := range matches {
		trials = append(append(trials, m.ours), m.theirs...)
	}
	all, err := b.interleave(ctx, p, trials)
	if err != nil {
		return nil, nil, err
	}
	targets := slices.ContainsFunc(matches, func(m match) bool { return m.target > 0 })
	var rows [][]string
	for _, m := range matches {
		var theirs sample
		for _, t := range m.theirs {
			if s := all.of(t, rate); theirs == nil || s.median() > theirs.median() {
				theirs = s
			}
		}
		ours := all.of(m.ours, rate)
		ratio := ours.over(theirs)
		row := []string{m.name, ours.String(), theirs.String(), ratio.String()}
		if m.target > 0 {
			row = append(row, verdict(ratio, number(m.target)+"x", func(v float64) bool { return v >= m.target }))
		} else if targets {
			row = append(row, "")
		}
		if len(ours)+len(theirs) > 0 {
			rows = append(rows, row)
		}
	}
	if header += "|Ratio"; targets {
		header += "|Target"
	}
	note := fmt.Sprintf("Operations per second, as median (lowest–highest). Interleaved rounds: %d of %v. Ratios are taken round by round.", p.rounds, p.length)
	b.table(title, note, header, rows)
	return trials, all, nil
}

func callers(n int) string {
	if n == 1 {
		return "1 caller"
	}
	return number(float64(n)) + " callers"
}
