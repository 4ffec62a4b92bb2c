package web

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
)

func TestOpenAPIHasExactlyTheEndpoints(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	testenv.Must(t, err)
	var described, served []string
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	for _, e := range newSite(errand.New(memory.New()), Options{}).endpoints() {
		served = append(served, e.method+" /"+e.path)
	}
	testenv.Equal(t, "endpoints", slices.Sorted(slices.Values(described)), slices.Sorted(slices.Values(served)))
}

func TestEveryTextIsTranslated(t *testing.T) {
	pages, _ := filepath.Glob("pages/*.html")
	// A text is an argument of t or say, or in Go any string that starts with a capital.
	text := regexp.MustCompile(`(?:[{(]t |\.say\()("(?:[^"\\]|\\.)*")|[ ({]("[A-Z](?:[^"\\]|\\.)*")`)
	found := 0
	for _, path := range append(pages, "pages.go", "chart.go", "language.go", "../why.go") {
		source, err := os.ReadFile(path)
		testenv.Must(t, err)
		for _, match := range text.FindAllSubmatch(source, -1) {
			english, err := strconv.Unquote(string(match[1]) + string(match[2]))
			testenv.Must(t, err)
			if found++; languages["zh"].words[english] == "" && english != "Accept-Language" {
				t.Errorf("%s: zh.json lacks %q", path, english)
			}
		}
	}
	if found < 150 {
		t.Errorf("only %d texts were found", found)
	}
}
