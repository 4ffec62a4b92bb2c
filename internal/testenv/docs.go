package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Block is a fenced block of a page.
type Block struct{ File, Text string }

// DocBlocks returns the blocks of a language in the README and the manual under root.
func DocBlocks(t testing.TB, root, language string) (blocks []Block) {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	Must(t, err)
	guides, err := filepath.Glob(filepath.Join(root, "docs", "guides", "*.md"))
	Must(t, err)
	fenced := regexp.MustCompile("(?ms)^```" + language + "\r?\n(.*?)^```")
	for _, page := range append(append(pages, guides...), filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		Must(t, err)
		for _, match := range fenced.FindAllSubmatch(text, -1) {
			blocks = append(blocks, Block{filepath.Base(page), string(match[1])})
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("the docs have no %s block", language)
	}
	return blocks
}
