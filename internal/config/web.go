package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/errand/errand/web"
)

// readWeb returns the section [web] and its settings, or nil if there is none.
func readWeb(top *table) (*table, web.Server) {
	value, found := top.value("web")
	written, _ := top.written("web")
	t := &table{doc: top.doc, path: []string{written}}
	if t.values, _ = value.(map[string]any); t.values == nil {
		if found {
			top.fail("web", errors.New("write it as the section [web]"))
		}
		return nil, web.Server{}
	}
	file := func(key string) string {
		if path := t.text(key); path != "" {
			return absolute(filepath.Dir(top.doc.path), path)
		}
		return ""
	}
	s := web.Server{Listen: t.text("listen"), Cert: file("cert"), Key: file("key")}
	secret := func(key string) string {
		_, given := t.written(key)
		text := t.text(key)
		if given && text == "" && !t.faulty {
			t.fail(key, errors.New("it is empty; give it a value, or leave it out"))
		}
		return text
	}
	s.Token, s.ReadToken, s.PushToken = cmp.Or(secret("token"), secret("password")), secret("read_token"), secret("push_token")
	s.Hosts = parsed(t, "hosts", nil, listOf(trimmed))
	t.finish()
	return t, s
}

// takeTokens lets the environment come before the file.
func takeTokens(s *web.Server) {
	s.Token = cmp.Or(os.Getenv("ERRAND_WEB_TOKEN"), s.Token)
	s.ReadToken = cmp.Or(os.Getenv("ERRAND_WEB_READ_TOKEN"), s.ReadToken)
	s.PushToken = cmp.Or(os.Getenv("ERRAND_WEB_PUSH_TOKEN"), s.PushToken)
}

func (r *reader) web(top *table) {
	t, s := readWeb(top)
	if t == nil {
		return
	}
	if takeTokens(&s); !t.faulty {
		t.fail("", s.Check())
	}
	r.WebDigest, s.Route = fmt.Sprint(s), outlineOf(top).Route
	r.Web, r.Counts["web"] = &s, 1
}

// Web returns the settings of [web], which flags may yet complete.
func (o Outline) Web() (s web.Server, err error) {
	if o.top != nil {
		before := len(o.top.doc.faults)
		if _, s = readWeb(o.top); len(o.top.doc.faults) > before {
			err = o.top.doc.err()
		}
	}
	takeTokens(&s)
	s.Route = o.Route
	return s, err
}
