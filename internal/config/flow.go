package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/parse"
)

// Limits and workflows.

// bounds reads the keys of a limit that start with prefix.
func bounds(t *table, prefix string) (options []errand.LimitOption) {
	if n := t.number(prefix+"max_running", 0, 1, 1_000_000); n > 0 {
		options = append(options, errand.MaxRunning(n))
	}
	rate := t.text(prefix + "rate")
	if _, given := t.written(prefix + "rate"); given {
		_, _, err := parse.Rate(rate)
		t.fail(prefix+"rate", err)
		options = append(options, errand.Rate(rate))
	}
	if n := t.number(prefix+"burst", 0, 1, 1_000_000); n > 0 && rate == "" {
		t.fail(prefix+"burst", fmt.Errorf("it means nothing without %q", prefix+"rate"))
	} else if n > 0 {
		options = append(options, errand.Burst(n))
	}
	return options
}

func limitOptions(t *table) []errand.LimitOption {
	return append(bounds(t, ""), errand.PerTenant(bounds(t, "tenant_")...))
}

func (r *reader) limit(t *table) {
	shared := errand.SharedLimit(t.name(), limitOptions(t)...)
	if !t.faulty {
		t.fail("", errand.CheckRun(errand.HandleAny(r.command.Handle, shared)))
	}
	if r.limits[t.name()] = shared; t.faulty {
		r.limits[t.name()] = nil
	}
}

// limitsOf reads a task's own limits, and those that it shares.
func (r *reader) limitsOf(t *table) (options []errand.TaskOption) {
	for _, option := range limitOptions(t) {
		options = append(options, option)
	}
	for name := range strings.FieldsFuncSeq(t.text("limits"), func(r rune) bool { return r == ',' }) {
		name = strings.TrimSpace(name)
		if shared, known := r.limits[name]; !known {
			t.fail("limits", fmt.Errorf("there is no [limit.%s]%s", name, nearest(name, slices.Sorted(maps.Keys(r.limits)))))
		} else if shared != nil {
			options = append(options, shared)
		}
	}
	return options
}

func (r *reader) workflow(t *table) {
	for _, step := range readWorkflow(t, errand.Request{}).Steps {
		r.reference(t, "steps", step.Name)
	}
}

// readWorkflow makes each step one job like job, of the task with the step's name.
func readWorkflow(t *table, job errand.Request) errand.Workflow {
	w := errand.Workflow{Name: t.name(), Keep: t.duration("keep", 0), CancelOnFailure: t.choice("on_failure", "halt", "cancel") == "cancel"}
	value, _ := t.value("steps")
	steps, _ := value.(map[string]any)
	for _, job.Task = range slices.Sorted(maps.Keys(steps)) {
		step := errand.WorkflowStep{Name: job.Task, Jobs: []errand.Request{job}}
		needs, isList := steps[job.Task].([]any)
		if !isList {
			needs = []any{steps[job.Task]}
		}
		for _, need := range needs {
			step.Needs = append(step.Needs, fmt.Sprint(need))
		}
		w.Steps = append(w.Steps, step)
	}
	if len(steps) == 0 {
		t.fail("steps", errors.New(`write each task with those that it needs, like { fetch = [], resize = ["fetch"] }`))
	} else {
		t.fail("steps", w.Validate())
	}
	return w
}
