package web_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store"
	"github.com/errand/errand/web"
)

func TestMain(m *testing.M) { os.Exit(testenv.Suite{M: m}.Run()) }

var must = testenv.Must

var description = sync.OnceValues(func() (routers.Router, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("openapi.yaml")
	if err != nil {
		return nil, err
	}
	doc.Servers[0].URL = mount + doc.Servers[0].URL
	return legacy.NewRouter(doc) // it validates the file
})

const mount = "/ops/errand"

// site is the handler, mounted under a path of a server on loopback.
type site struct {
	*testenv.Client
	url string
	t   *testing.T
}

func serve(t *testing.T, st store.Store, o web.Options) *site {
	c, mux := testenv.NewClient(t, st), http.NewServeMux()
	mux.Handle(mount+"/", http.StripPrefix(mount, web.New(c.Client, o)))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &site{c, server.URL + mount, t}
}

type answer struct {
	status int
	header http.Header
	body   string
	t      *testing.T
}

// call sends "METHOD /path" with pairs of header names and values, and checks an API's answer against openapi.yaml.
func (s *site) call(line, body string, headers ...string) answer {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	must(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	must(s.t, err)
	text, err := io.ReadAll(response.Body)
	must(s.t, errors.Join(err, response.Body.Close()))
	if strings.HasPrefix(path, "/api/v1/") && !strings.Contains(path, "%2F") {
		router, err := description()
		must(s.t, err)
		r.URL.Scheme, r.URL.Host = "", ""
		route, _, err := router.FindRoute(r)
		must(s.t, err)
		must(s.t, openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: route},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(text)),
		}))
		if response.StatusCode < 400 && route.Operation.Responses.Status(response.StatusCode) == nil {
			s.t.Errorf("%s: openapi.yaml has no status %d", line, response.StatusCode)
		}
	}
	return answer{response.StatusCode, response.Header, string(text), s.t}
}

// api is call, with a path under /api/v1.
func (s *site) api(line, body string, headers ...string) answer {
	s.t.Helper()
	return s.call(strings.Replace(line, " ", " /api/v1/", 1), body, headers...)
}

func (a answer) is(status int, parts ...string) answer {
	a.t.Helper()
	for _, part := range append(parts, "") {
		if a.status != status || !strings.Contains(a.body, part) {
			a.t.Fatalf("want %d with %q, got %d: %.2000s", status, part, a.status, a.body)
		}
	}
	return a
}

func read[T any](a answer) (value T) {
	a.t.Helper()
	must(a.t, json.Unmarshal([]byte(a.body), &value))
	return value
}

func (a answer) id() string { return read[struct{ ID string }](a).ID }

const markup = `"></pre><img><script>alert(1)</script>`

// populate gives every page something to show, with markup for each name and text. It returns the pages.
func populate(t *testing.T, s *site) []string {
	task := errand.NewTask[string](markup, errand.Queue(markup), errand.MaxRunning(2))
	s.Start(errand.Name(markup), task.On(markup, markup), task.Cron("@daily", time.UTC, markup),
		errand.Loop(markup+"loop", time.Hour, func(context.Context) error { return errors.New(markup) }),
		task.Handle(func(context.Context, string) error { return errand.Permanent(errors.New(markup + "\x1b[2J")) }))
	failed, err := task.Push(t.Context(), s, markup, errand.Tenant(markup), errand.Key(markup))
	must(t, err)
	workflow, err := errand.Workflow{Name: markup, Steps: errand.Chain(task.Step(markup, markup), task.Step("next", ""))}.Push(t.Context(), s)
	must(t, err)
	_, err = errand.NewTimer[string](markup).Set(t.Context(), s, markup, time.Hour, markup)
	must(t, err)
	testenv.Eventually(t, "all is there", func() bool {
		status, err := s.Status(t.Context())
		return err == nil && s.Counts().Failed == 2 && len(status.Loops) > 0 && status.Loops[0].Failures > 0 && len(status.Schedules) > 0
	})
	return []string{"", "?span=day", "jobs", "job?id=" + failed.ID, "failures", "timers", "schedules", "workflows", "workflow?id=" + workflow, "limits", "processes"}
}
