package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

var reportedModules = regexp.MustCompile(`/(dbos-transact-golang|river|go-retryablehttp|failsafe-go|pgx/v5|sqlite)$`)

func (b *bench) describeMachine() error {
	fsync, err := fsyncLatency(b.scratch)
	if err != nil {
		return err
	}
	memory, err := procMegabytes("/proc/meminfo", "MemTotal")
	if err != nil {
		return err
	}
	cpu, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		cpu = runtime.GOARCH // ARM kernels give no name
	}
	rows := [][]string{
		{"Machine", fmt.Sprintf("%s, %d cores, %.0f GB, shared by the contender, the HTTP server and the database", cpu, runtime.NumCPU(), memory/1000)},
		{"Append of 4 KiB and fsync, ms", fsync.String()},
		{"Go", fmt.Sprintf("%s %s/%s, with %d MiB of idle heap wherever a rate is measured", runtime.Version(), runtime.GOOS, runtime.GOARCH, b.ballast)},
	}
	if b.postgres != nil {
		rows = append(rows, []string{"PostgreSQL", fmt.Sprintf("%s; a pool of %d", b.postgres.description, b.pool)})
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range info.Deps {
			if reportedModules.MatchString(m.Path) {
				rows = append(rows, []string{m.Path, m.Version})
			}
		}
	}
	command := []string{"go run ."}
	for _, arg := range os.Args[1:] {
		if strings.ContainsAny(arg, " |*()$\\") {
			arg = "'" + arg + "'"
		}
		command = append(command, arg)
	}
	b.table("Setup", "Measured with `"+strings.Join(command, " ")+"` in `bench/`.", "Part|Value", rows)
	return nil
}

func fsyncLatency(dir string) (milliseconds sample, err error) {
	file, err := os.Create(filepath.Join(dir, "fsync"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	page := make([]byte, 4096)
	return timings(200, func() error {
		if _, err := file.Write(page); err != nil {
			return err
		}
		return file.Sync()
	})
}

// timings calls do n times.
func timings(n int, do func() error) (milliseconds sample, err error) {
	for range n {
		start := time.Now()
		if err := do(); err != nil {
			return nil, err
		}
		milliseconds = append(milliseconds, time.Since(start).Seconds()*1000)
	}
	return milliseconds, nil
}

func procField(file, name string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %q", file, name)
}

func procMegabytes(file, name string) (float64, error) {
	field, err := procField(file, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(field, " kB"), 64)
	return kib * 1024 / 1e6, err
}

// liveHeap is in bytes. The second collection empties every sync.Pool.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
