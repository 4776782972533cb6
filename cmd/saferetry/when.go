package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day    = 24 * time.Hour
	maxAge = 100 * 365 * day
)

var units = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
}

var (
	agePart    = regexp.MustCompile(`(\d+(?:\.\d+)?)\s*([A-Za-z]+)`)
	wholeAge   = regexp.MustCompile(`^(?:` + agePart.String() + `\s*)+$`)
	bareM      = regexp.MustCompile(`(?i)^\s*[\d.]+\s*m(\s+ago)?\s*$`)
	dayOrMonth = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}(?:[-/.]\d{1,4})?(?:[\sT]|$)`)
)

// parseAge reads a length of time, such as 30d, 1h30m or "2 weeks".
func parseAge(s string) (time.Duration, error) {
	if s = strings.TrimSpace(s); !wholeAge.MatchString(s) {
		return 0, errors.New("give a number and a unit, such as 90s, 15min, 12h or 30d")
	}
	var total float64
	for _, part := range agePart.FindAllStringSubmatch(s, -1) {
		unit, known := units[strings.ToLower(part[2])]
		if part[2] == "M" {
			return 0, errors.New("the unit M could mean minutes or months: write min, or give days")
		} else if !known {
			return 0, fmt.Errorf("the unit %q is not one of s, min, h, d and w; give months and years in days", part[2])
		}
		n, _ := strconv.ParseFloat(part[1], 64) // too large a number gives +Inf
		total += n * float64(unit)
	}
	if total > float64(maxAge) {
		return 0, errors.New("that is more than 100 years")
	}
	return time.Duration(total), nil
}

// parseMoment reads a date, a date and time, or an age before now. A time with no
// zone is in UTC, as all output is.
func parseMoment(s string, now time.Time) (time.Time, error) {
	s = strings.Join(strings.Fields(strings.ReplaceAll(s, ", ", " ")), " ")
	upper := strings.TrimSuffix(strings.ToUpper(s), " UTC")
	for _, date := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"} {
		for _, clock := range []string{"", "T15:04", " 15:04", "T15:04:05", " 15:04:05"} {
			for _, zone := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07"} {
				if t, err := time.Parse(date+clock+zone, upper); err == nil && (clock != "" || zone == "") {
					return t, nil
				}
			}
		}
	}
	if age := strings.TrimSuffix(s, " ago"); wholeAge.MatchString(age) {
		d, err := parseAge(age)
		return now.Add(-d), err
	}
	if dayOrMonth.MatchString(s) {
		return time.Time{}, errors.New("that date is ambiguous: put the whole year first, as in 2027-01-31")
	}
	return time.Time{}, errors.New("give an age such as 30d or 12h, a real date such as 2027-01-31, or an RFC 3339 time")
}

// ageFlag is a flag that holds a length of time.
type ageFlag struct{ time.Duration }

func (f *ageFlag) Type() string   { return "age" }
func (f *ageFlag) String() string { return span(f.Duration) }

func (f *ageFlag) Set(s string) (err error) {
	if f.Duration, err = parseAge(s); err == nil && f.Duration == 0 {
		return errors.New("it must be more than zero")
	}
	return err
}

// momentFlag is a flag that holds a point in time.
type momentFlag struct {
	time.Time
	erases bool // taking "6m" for six minutes would destroy data
}

func (f *momentFlag) Type() string { return "when" }

func (f *momentFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return stamp(f.Time)
}

func (f *momentFlag) Set(s string) (err error) {
	if f.erases && bareM.MatchString(s) {
		return errors.New("the unit m could mean minutes or months: write min, or give days")
	}
	f.Time, err = parseMoment(s, time.Now())
	return err
}

// stamp prints a time in a form that parseMoment reads.
func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// span prints a length of time in its two largest units.
func span(d time.Duration) string {
	d = max(d, 0)
	for _, u := range [][2]string{{"d", "h"}, {"h", "m"}, {"m", "s"}} {
		if large, small := units[u[0]], units[u[1]]; d >= large {
			text := fmt.Sprint(int64(d/large), u[0])
			if rest := int64(d % large / small); rest > 0 {
				text += fmt.Sprint(rest, u[1])
			}
			return text
		}
	}
	return fmt.Sprint(int64(d/time.Second), "s")
}

// dated prints a time and its distance from now.
func dated(t, now time.Time) string {
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", stamp(t), span(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", stamp(t), span(now.Sub(t)))
}
