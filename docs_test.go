package errand_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/internal/testenv"
)

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoCodeInTheDocsIsCopiedFromCompiledCode(t *testing.T) {
	var compiled strings.Builder
	must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		code, err := os.ReadFile(path)
		compiled.WriteString(squeeze(string(code)))
		return err
	}))
	for _, block := range testenv.DocBlocks(t, ".", "go") {
		if !strings.Contains(compiled.String(), squeeze(block.Text)) {
			t.Errorf("%s: no Go file has this:\n%s", block.File, block.Text)
		}
	}
}
