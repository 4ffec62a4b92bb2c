package store

import (
	"context"
	"fmt"
)

// Inspector is a store that can judge how it is set up.
type Inspector interface {
	Inspect(ctx context.Context) ([]Finding, error)
}

// Finding is one fact about a store.
type Finding struct {
	Topic  string `json:"topic"`
	Level  Level  `json:"level"`
	Text   string `json:"text"`
	Advice string `json:"advice,omitempty"` // what to do, unless the level is Good
}

// SchemaFinding judges the version of a store's schema, which is 0 if there is none.
func SchemaFinding(version, current int) Finding {
	f := Finding{Topic: "schema", Level: Warning, Advice: `run "errand migrate", or let the first push or worker do it`}
	switch {
	case version == current:
		f.Level, f.Text, f.Advice = Good, fmt.Sprintf("version %d, which is current", version), ""
	case version > current:
		f.Level, f.Text, f.Advice = Problem, fmt.Sprintf("the schema has version %d, and this program knows only up to %d", version, current), "upgrade Errand"
	case version == 0:
		f.Text = "there is no Errand store here yet"
	default:
		f.Text = fmt.Sprintf("the schema has version %d, and the current one is %d", version, current)
	}
	return f
}

// Err returns a Problem as an error, and otherwise nil.
func (f Finding) Err() error {
	if f.Level != Problem {
		return nil
	}
	return fmt.Errorf("%s; %s", f.Text, f.Advice)
}

// Level says how much a finding matters.
type Level string

// The levels of a finding.
const (
	Good    Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)
