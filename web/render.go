package web

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand"
)

//go:embed pages
var pageFiles embed.FS

// templates are parsed at the first look, for each language.
var templates = sync.OnceValue(func() map[string]*template.Template {
	all := map[string]*template.Template{}
	for tag, l := range languages {
		all[tag] = template.Must(template.New("").Funcs(l.funcs()).ParseFS(pageFiles, "pages/*.html"))
	}
	return all
})

// button calls the API. It first asks its question, if it has one.
type button struct{ Label, Path, Question string }

func (l language) funcs() template.FuncMap {
	return template.FuncMap{
		"t": l.say, "word": func(text any) string { return l.word(fmt.Sprint(text)) },
		"reason":   func(r errand.Reason) string { return l.say(r.Format, r.Args...) },
		"duration": l.duration, "relative": l.relative, "n": thousands, "join": strings.Join,
		"exact": func(t time.Time) string { return t.Local().Format(time.RFC3339) },
		"brief": brief, "pretty": pretty, "link": link, "states": errand.States,
		"button": func(label, path string, question ...string) button {
			return button{label, path, strings.Join(question, "")}
		},
		"api": func(parts ...string) string {
			for i := range parts {
				parts[i] = url.PathEscape(parts[i])
			}
			return "api/v1/" + strings.Join(parts, "/")
		},
	}
}

// link adds pairs of a name and a value to a path, unless the value is empty.
func link(path string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if value := fmt.Sprint(pairs[i+1]); value != "" {
			query.Set(fmt.Sprint(pairs[i]), value)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// brief is the start of a text or of JSON, for a table's cell.
func brief(value any) string {
	text, _ := value.(string)
	if raw, ok := value.(json.RawMessage); ok {
		text = string(raw[:min(len(raw), 300)])
	}
	line, _, _ := strings.Cut(strings.TrimSpace(text[:min(len(text), 300)]), "\n")
	return strings.ToValidUTF8(line, "")
}

// pretty indents JSON, unless it is too long for a page.
func pretty(raw json.RawMessage) string {
	const most = 128 << 10
	var indented bytes.Buffer
	if len(raw) > most {
		return strings.ToValidUTF8(string(raw[:most]), "") + "…"
	} else if bytes.Count(raw, []byte("["))+bytes.Count(raw, []byte("{")) > 2000 || json.Indent(&indented, raw, "", "  ") != nil {
		return string(raw)
	}
	return indented.String()
}

// frame is what every page has around its own data.
type frame struct {
	Section, Title  string
	Language, Theme string
	Manage          bool
	Data            any
	Body            template.HTML
}

// page shows what read returns with the template of a name, under a title.
func page[T any](name, section, title string, read func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l, status, name := languageOf(r), http.StatusOK, name
		f := frame{Section: section, Title: l.word(title), Language: l.Tag, Theme: cookie(r, "errand_theme"), Manage: accessOf(r)&Manage != 0}
		data, err := read(r)
		if f.Data = data; err != nil {
			name, status, f.Data = "error", statusOf(err), err.Error()
		}
		var body, whole bytes.Buffer
		if err = templates()[l.Tag].ExecuteTemplate(&body, name, f); err == nil {
			f.Body = template.HTML(body.String()) // it has been escaped just now
			err = templates()[l.Tag].ExecuteTemplate(&whole, "frame", f)
		}
		if err != nil {
			refuse(w, http.StatusInternalServerError, err.Error())
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = whole.WriteTo(w) // the client has gone
	})
}
