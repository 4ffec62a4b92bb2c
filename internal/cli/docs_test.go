//go:build unix

package cli_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/web"
)

// The commands of a block must succeed, and print at least the output that it shows.
func TestConsoleSessionsInTheDocsWork(t *testing.T) {
	for _, block := range testenv.DocBlocks(t, "../..", "console") {
		t.Run(block.File, func(t *testing.T) {
			var script string
			var shown []string
			for line := range strings.Lines(block.Text) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					script += command
				} else {
					shown = append(shown, strings.TrimSpace(line))
				}
			}
			dir := t.TempDir()
			if block.File == "web.md" { // its examples use its first file
				testenv.Program(t, "curl")
				files := testenv.DocBlocks(t, "../..", "toml")
				address, _ := upWithWeb(t, dir, files[slices.IndexFunc(files, func(b testenv.Block) bool { return b.File == block.File })].Text)
				script = strings.ReplaceAll(script, web.DefaultAddress, address)
			}
			shell := exec.CommandContext(t.Context(), "/bin/sh", "-ec", script) // TestMain has put errand on the path
			shell.Dir = dir
			out, err := shell.CombinedOutput()
			for _, line := range shown {
				if err != nil || !strings.Contains(string(out), line) {
					t.Errorf("%s: %v, and %q is expected from\n%s\nwhich printed\n%s", block.File, err, line, script, out)
				}
			}
			testenv.Must(t, err)
		})
	}
}
