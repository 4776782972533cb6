package repotest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	module = "github.com/saferetry/saferetry"
)

// files returns the text of each file in the repository that has the extension.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		found[path] = string(text)
		return err
	}))
	require.NotEmpty(t, found)
	return found
}

func goTool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "go %s:\n%s", strings.Join(args, " "), out)
	return string(out)
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// A snippet is either a whole file, which is compiled in a module of its own as a
// user's would be, or an excerpt from a Go file that is compiled anyway.
func TestSnippetsCompile(t *testing.T) {
	var sources strings.Builder
	for _, code := range files(t, ".go") {
		sources.WriteString(squeeze(code))
	}
	dir := t.TempDir()
	block, wholeFile := regexp.MustCompile("(?s)```go\n(.*?)```"), regexp.MustCompile(`(?m)^package \w+`)
	for page, text := range files(t, ".md") {
		for i, match := range block.FindAllStringSubmatch(text, -1) {
			code := match[1]
			if !wholeFile.MatchString(code) {
				if !strings.Contains(sources.String(), squeeze(code)) {
					t.Errorf("%s: this snippet is neither a whole file nor an excerpt from one:\n%s", page, code)
				}
				continue
			}
			name := "snippet.go"
			if strings.Contains(code, "\nfunc Test") {
				name = "snippet_test.go"
			}
			folder := filepath.Join(dir, fmt.Sprintf("%s-%d", strings.TrimSuffix(filepath.Base(page), ".md"), i+1))
			require.NoError(t, os.Mkdir(folder, 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(code), 0o600))
		}
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	goTool(t, dir, "mod", "edit", "-module=snippets", "-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	goTool(t, dir, "vet", "./...")
	goTool(t, dir, "test", "-run=^Test", "./...")
}

func TestLinksLeadToFiles(t *testing.T) {
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]*)?\)`)
	for page, text := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, page)
		}
	}
}

func TestRootPackageCompilesNoDriverAndNoOpenTelemetry(t *testing.T) {
	deps := goTool(t, root, "list", "-deps", ".")
	require.Contains(t, deps, module+"/keystore\n")
	for _, heavy := range []string{"modernc.org", "jackc", "opentelemetry", "cobra"} {
		assert.NotContains(t, deps, heavy)
	}
}
