// Package jobfile reads jobs from JSON Lines: one object a line, with the task, the payload, and
// the flags of "errand push" as fields.
package jobfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/parse"
)

// Fields is one job as users write it.
type Fields struct {
	Task      string          `json:"task"`
	Payload   json.RawMessage `json:"payload"`
	Queue     string          `json:"queue"`
	In        string          `json:"in"`
	At        string          `json:"at"`
	Key       string          `json:"key"`
	Tries     *int            `json:"tries"`
	Priority  *int            `json:"priority"`
	Tenant    string          `json:"tenant"`
	Partition string          `json:"partition"`
	Group     string          `json:"group"`
	Keep      string          `json:"keep"`
	Debounce  string          `json:"debounce"`
	MaxWait   string          `json:"max_wait"`
	// Step and Needs are only for a workflow's file.
	Step  string   `json:"step"`
	Needs []string `json:"needs"`
}

const fieldNames = "task, payload, queue, in, at, key, tries, priority, tenant, partition, group, keep, debounce and max_wait"

// Request turns the fields into a request, which it does not validate further. Fields that are not
// set come from defaults.
func (f *Fields) Request(defaults errand.Request) (r errand.Request, err error) {
	if r = defaults; f.Step != "" || f.Needs != nil {
		return r, errors.New(`"step" and "needs" belong to a workflow, which "errand workflow push" takes`)
	}
	r.Partition = cmp.Or(f.Partition, r.Partition)
	if err := cmp.Or(duration("keep", f.Keep, &r.Keep), duration("debounce", f.Debounce, &r.Debounce), duration("max_wait", f.MaxWait, &r.MaxWait)); err != nil {
		return r, err
	}
	r.Task, r.Payload, r.Key = f.Task, f.Payload, f.Key
	r.Queue, r.Tenant, r.Group = cmp.Or(f.Queue, r.Queue), cmp.Or(f.Tenant, r.Tenant), cmp.Or(f.Group, r.Group)
	if f.Priority != nil {
		r.Priority = *f.Priority
	}
	if f.Tries != nil {
		if r.Tries = *f.Tries; r.Tries == 0 {
			return r, errors.New("tries is 0; a job needs at least 1")
		}
	}
	switch {
	case f.In != "" && f.At != "":
		err = errors.New(`both "in" and "at" are given; use one of them`)
	case f.In != "":
		r.At = time.Time{}
		r.After, err = parse.Duration(f.In)
	case f.At != "":
		r.After = 0
		r.At, err = parse.Time(f.At, time.Local)
	}
	return r, err
}

func duration(field, text string, into *time.Duration) (err error) {
	if text != "" {
		if *into, err = parse.Duration(text); err == nil && *into == 0 && field == "debounce" {
			err = errors.New("it must be above 0")
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

// Decode reads one job's object.
func Decode(data []byte) (f Fields, err error) {
	if !utf8.Valid(data) {
		return f, errors.New("it is not UTF-8 text; save the file as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&f)
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		return f, fmt.Errorf("%.30q follows the job; write one JSON object a line", data[decoder.InputOffset():])
	case err == nil:
		return f, nil
	case mismatch != nil && mismatch.Field == "":
		return f, fmt.Errorf("it is a JSON %s; write one JSON object a line", mismatch.Value)
	case mismatch != nil && mismatch.Type.String() == "string":
		return f, fmt.Errorf("field %q is a JSON %s, and must be a string", mismatch.Field, mismatch.Value)
	case mismatch != nil && mismatch.Field == "needs":
		return f, fmt.Errorf(`field "needs" is a JSON %s, and must be a list of names`, mismatch.Value)
	case mismatch != nil:
		return f, fmt.Errorf("field %q is a JSON %s, and must be a whole number", mismatch.Field, mismatch.Value)
	case strings.HasPrefix(err.Error(), "json: unknown field"):
		return f, fmt.Errorf("%.80s; the fields are %s", strings.TrimPrefix(err.Error(), "json: "), fieldNames)
	}
	return f, fmt.Errorf("%.60q is not valid JSON: %w; write one JSON object a line", data, err)
}

// Line is a job, with the place where it stands.
type Line struct {
	errand.Request
	Number int
	step   string
	needs  []string
}

// maxLine leaves room for all other fields beside the largest payload.
const maxLine = errand.MaxPayload + 64<<10

// Lines yields the jobs in r, and stops at the first error, which names the line. It passes over
// blank lines.
func Lines(r io.Reader, defaults errand.Request) iter.Seq2[Line, error] {
	return lines(r, defaults, false)
}

// Steps reads a workflow's file. The lines with one "step" are its jobs, and a line without one is of the
// step named like its task.
func Steps(r io.Reader, defaults errand.Request) (steps []errand.WorkflowStep, err error) {
	numbers := map[string]int{}
	for line, err := range lines(r, defaults, true) {
		if err != nil {
			return nil, err
		} else if err := line.Validate(); err != nil {
			return nil, line.Wrap(err)
		}
		name := cmp.Or(line.step, line.Task)
		if _, known := numbers[name]; !known {
			numbers[name], steps = len(steps), append(steps, errand.WorkflowStep{Name: name, Needs: line.needs})
		}
		step := &steps[numbers[name]]
		if line.needs != nil && !slices.Equal(line.needs, step.Needs) {
			return nil, line.Wrap(fmt.Errorf(`its "needs" differ from those of the first line of step %.60q; give it a "step" of its own`, name))
		}
		step.Jobs = append(step.Jobs, line.Request)
	}
	return steps, nil
}

func lines(r io.Reader, defaults errand.Request, workflow bool) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(parse.Text(r))
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		var line Line
		var err error
		for line.Number = 1; scanner.Scan(); line.Number++ {
			data := bytes.TrimSpace(scanner.Bytes())
			if len(data) == 0 {
				continue
			}
			var fields Fields
			if fields, err = Decode(data); err == nil {
				if workflow {
					line.step, line.needs, fields.Step, fields.Needs = fields.Step, fields.Needs, "", nil
				}
				line.Request, err = fields.Request(defaults)
			}
			if err != nil {
				break
			}
			if !yield(line, nil) {
				return
			}
		}
		if err = cmp.Or(scanner.Err(), err); errors.Is(err, bufio.ErrTooLong) {
			err = errors.New("it is longer than the payload limit of 16 MiB")
		}
		if err != nil {
			yield(line, line.Wrap(err))
		}
	}
}

// Wrap names the line in err.
func (l Line) Wrap(err error) error { return fmt.Errorf("line %d: %w", l.Number, err) }
