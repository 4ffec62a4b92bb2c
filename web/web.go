// Package web is Errand's dashboard, HTTP API and metrics, as an [http.Handler].
//
// All its links are relative, so it can be mounted under any path:
//
//	mux.Handle("/errand/", http.StripPrefix("/errand", web.New(c, web.Options{Token: token})))
package web

import (
	"context"
	"embed"
	"iter"
	"net/http"
	"time"

	"github.com/errand/errand"
)

// Options says who may do what. With no credential and no Authorize, only requests from this machine are
// served, and not those that a proxy has passed on.
type Options struct {
	// A credential is sent as a bearer token, or as the password of basic authentication with any user.
	Token     string // allows everything
	ReadToken string // allows only looking
	PushToken string // allows only pushing jobs, events, timers and workflows
	// Hosts are the names, besides localhost, under which a server on loopback may be reached, as through a proxy.
	Hosts []string
	// Authorize takes the place of all the above, in an application that has its own login.
	Authorize func(*http.Request) Access

	// Route, if not nil, completes each job that is pushed.
	Route func(*errand.Request)
	// Elsewhere, if not nil, opens queues that are kept outside the store, such as those of package php.
	// unreadable is told why something is left out.
	Elsewhere func(ctx context.Context, unreadable func(error)) (Queues, error)
}

// Access is what a request may do.
type Access int

// The kinds of access, which can be combined. 0 is none.
const (
	Read Access = 1 << iota
	Push
	Manage
	Everything = Read | Push | Manage
)

// Queues is queues that are only shown.
type Queues interface {
	Names() map[string][]string // for each queue, who keeps it
	AddStats(context.Context, []errand.QueueStats) []errand.QueueStats
	Jobs(context.Context, errand.Filter) iter.Seq2[*errand.Job, error]
	Job(ctx context.Context, id string) (*errand.Job, error)
	Close() error
}

var (
	//go:embed assets
	assets embed.FS
	//go:embed openapi.yaml
	openAPI []byte
)

type site struct {
	Options
	*view
	mux *http.ServeMux
	// closing ends the waits of requests, and patience is how long a client has to read an answer.
	closing  context.Context
	patience time.Duration
}

// New returns the handler. It starts nothing, and needs no closing.
func New(c *errand.Client, o Options) http.Handler { return newSite(c, o).guard() }

func newSite(c *errand.Client, o Options) *site {
	s := &site{Options: o, view: newView(c, o.Elsewhere), mux: http.NewServeMux(), closing: context.Background(), patience: time.Minute}
	for _, e := range s.endpoints() {
		s.handle(e.method+" /api/v1/"+e.path, e.needs, s.api(e))
	}
	s.mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "api/v1/openapi.yaml has no call with that method and path; a slash in a name is written %2F")
	})
	for path, page := range s.pages() {
		s.handle("GET /"+path, Read, page)
	}
	s.handle("GET /metrics", Read, s.metrics())
	s.mux.Handle("GET /assets/", http.FileServerFS(assets))
	s.mux.HandleFunc("GET /api/v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI) // the client has gone
	})
	return s
}

func (s *site) handle(pattern string, needs Access, h http.Handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if accessOf(r)&needs == 0 {
			refuse(w, http.StatusForbidden, "this credential does not allow that")
			return
		}
		h.ServeHTTP(w, r)
	})
}
