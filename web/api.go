package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/parse"
	"github.com/errand/errand/store"
)

// serve returns a status and what to encode.
type serve func(*http.Request) (int, any, error)

type endpoint struct {
	method, path string
	needs        Access
	serve        serve
}

func (s *site) endpoints() []endpoint {
	const get, post = http.MethodGet, http.MethodPost
	c := s.client
	return []endpoint{
		{post, "jobs", Push, s.pushJobs},
		{post, "events/{event}", Push, s.emit},
		{post, "workflows", Push, s.pushWorkflow},
		{http.MethodPut, "timers/{task}/{key}", Push, s.setTimer},
		{http.MethodDelete, "timers/{task}/{key}", Push, s.cancelTimer},

		{get, "jobs", Read, s.listJobs},
		{get, "jobs/{id}", Read, s.getJob},
		{get, "jobs/{id}/why", Read, about("id", c.Why)},
		{get, "timers/{task}/{key}", Read, s.getTimer},
		{get, "queues", Read, whole(s.overview)},
		{get, "history", Read, whole(s.history.latest)},
		{get, "failures", Read, whole(s.failures.latest)},
		{get, "status", Read, whole(c.Status)},
		{get, "workflows", Read, whole(s.workflows.latest)},
		{get, "workflows/{id}", Read, about("id", c.Workflow)},
		{get, "logs/{name}", Read, about("name", s.logs)},

		{post, "jobs/{id}/retry", Manage, s.act("id", c.Retry)},
		{post, "jobs/{id}/cancel", Manage, s.act("id", c.Cancel)},
		{post, "jobs/{id}/delete", Manage, s.act("id", c.Delete)},
		{post, "jobs/retry", Manage, s.actOnAll(c.RetryAll)},
		{post, "jobs/cancel", Manage, s.actOnAll(c.CancelAll)},
		{post, "jobs/delete", Manage, s.actOnAll(c.DeleteAll)},
		{post, "queues/{name}/pause", Manage, s.direct(c.Pause)},
		{post, "queues/{name}/resume", Manage, s.direct(c.Resume)},
		{post, "processes/{name}/stop", Manage, s.direct(one(c.Stop))},
		{post, "processes/{name}/start", Manage, s.direct(one(c.Start))},
		{post, "processes/{name}/restart", Manage, s.direct(one(c.Restart))},
		{post, "schedules/{name}/run", Manage, s.act("name", c.RunSchedule)},
	}
}

// MaxBody is the limit of a request's body: the largest payload, and room for the rest.
const MaxBody = errand.MaxPayload + 1<<20

var errTooLarge = problem{errors.New("the body is past the limit of 17 MiB"), http.StatusRequestEntityTooLarge}

// checkQuery refuses what would otherwise be passed over, since a filter that is dropped matches everything.
func (e endpoint) checkQuery(r *http.Request) error {
	if e.needs == Manage && r.ContentLength > 2 { // some clients always send {}
		return errors.New("this call takes no body; a filter goes in the address")
	} else if r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	for name, values := range query {
		switch {
		case !slices.Contains(parameters[e.method+" "+e.path], name):
			return fmt.Errorf("there is no parameter %.40q", name)
		case len(values) > 1:
			return fmt.Errorf("the parameter %.40q is given twice", name)
		case values[0] == "" && e.needs == Manage: // as from a variable that was not set
			return fmt.Errorf("the parameter %.40q is empty", name)
		}
	}
	return err
}

var parameters = func() map[string][]string {
	filter := strings.Fields("state queue task key tenant group cause timers")
	all := append(slices.Clone(filter), "all")
	return map[string][]string{
		"POST jobs": {"wait"}, "GET jobs/{id}": {"wait"}, "GET jobs": append(filter, "cursor", "limit"),
		"POST jobs/retry": all, "POST jobs/cancel": all, "POST jobs/delete": all,
	}
}()

func (s *site) api(e endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var status int
		var body any
		var err error = errTooLarge
		began := time.Now()
		if r.Body = http.MaxBytesReader(w, r.Body, MaxBody); r.ContentLength <= MaxBody {
			if err = bad(e.checkQuery(r)); err == nil {
				status, body, err = e.serve(r)
			}
		}
		if time.Since(began) > s.patience/2 { // the time was the server's, not the client's
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.patience))
		}
		if err != nil {
			refuse(w, statusOf(err), err.Error())
			return
		}
		reply(w, status, body)
	})
}

// problem is an error with its status.
type problem struct {
	error
	status int
}

func (p problem) Unwrap() error { return p.error }

// bad marks an error, if there is one, as the client's.
func bad(err error) error {
	if _, marked := errors.AsType[problem](err); err == nil || marked {
		return err
	}
	return problem{err, http.StatusBadRequest}
}

func statusOf(err error) int {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status
	}
	for cause, status := range map[error]int{
		errand.ErrNotFound: 404, errand.ErrNoWorkflow: 404, errand.ErrUnknownName: 404, errand.ErrNoSchedule: 404, errand.ErrBadCursor: 400,
		errand.ErrKeyHeld: 409, errand.ErrWrongState: 409, errand.ErrKeyReused: 422, store.ErrUnavailable: 503,
	} {
		if errors.Is(err, cause) {
			return status
		}
	}
	return http.StatusInternalServerError
}

func reply(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header()["Content-Type"] = []string{"application/json"}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"error": message})
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, errTooLarge
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, problem{errors.New("the body came too slowly"), http.StatusRequestTimeout}
	}
	return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))), bad(err)
}

// decode reads a body with no other fields than those of into.
func decode(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("it is not valid JSON at byte %d: %w", syntax.Offset, err)
	} else if err == nil && int(decoder.InputOffset()) < len(body) {
		err = errors.New("something follows its end")
	}
	if err != nil {
		return bad(fmt.Errorf("the body: %w", err))
	}
	return nil
}

const maxWait = 5 * time.Minute

// waitOf reads the parameter that says how long to wait for a job's end.
func waitOf(r *http.Request) (time.Duration, error) {
	if r.URL.RawQuery == "" || !r.URL.Query().Has("wait") {
		return 0, nil
	}
	wait, err := parse.Seconds(r.URL.Query().Get("wait"))
	if err == nil && wait > maxWait {
		err = errors.New("it is past the limit of 5m")
	}
	if err != nil {
		return 0, bad(fmt.Errorf("wait: %w", err))
	}
	return wait, nil
}

// await returns a job once it has ended or, with the status 202, as it is after the wait.
func (s *site) await(r *http.Request, id string, wait time.Duration) (int, any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	j, err := s.client.Wait(ctx, id)
	if ctx.Err() == nil {
		return http.StatusOK, j, err
	}
	if j, err = s.client.Job(r.Context(), id); err == nil && (j.State == errand.Done || j.State == errand.Failed) {
		return http.StatusOK, j, nil
	}
	return http.StatusAccepted, j, err
}
