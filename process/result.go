package process

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/jobfile"
)

// output gathers what becomes a job's result, and passes it on.
type output struct {
	copy io.Writer
	text []byte
}

func (o *output) Write(p []byte) (int, error) {
	if o.copy != nil {
		_, _ = o.copy.Write(p) // a broken log must not fail the job
	}
	o.text = append(o.text, p[:min(len(p), errand.MaxResult+1-len(o.text))]...)
	return len(p), nil
}

// keep makes the text the result: as it is if it is JSON, and else as a string, cut to fit.
func (o *output) keep(ctx context.Context) error {
	text := bytes.TrimSpace(o.text)
	switch {
	case len(text) == 0:
		return nil
	case len(o.text) <= errand.MaxResult && utf8.Valid(text) && json.Valid(text) && errand.SetResult(ctx, json.RawMessage(text)) == nil:
		return nil
	case errand.SetResult(ctx, string(text)) == nil:
		return nil
	}
	return errand.SetResult(ctx, string(text[:min(len(text), errand.MaxResult/8)])+"\n[cut]")
}

// withChildren calls run with the variable that names a file, and then adds the jobs in it.
func withChildren(ctx context.Context, run func(env ...string) error) error {
	file, err := os.CreateTemp("", "errand-children")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	file.Close()
	if err := run("ERRAND_CHILDREN=" + file.Name()); err != nil {
		return err
	}
	if file, err = os.Open(file.Name()); err != nil {
		return err
	}
	defer file.Close()
	for line, err := range jobfile.Lines(file, errand.Request{Queue: errand.JobFrom(ctx).Queue}) {
		if err == nil {
			if err = errand.AddChildren(ctx, line.Request); err != nil {
				err = line.Wrap(err)
			}
		}
		if err != nil {
			return errand.Permanent(fmt.Errorf("ERRAND_CHILDREN: %w", err))
		}
	}
	return nil
}

// setProgress takes "PERCENT [MESSAGE]", and reports whether it was that.
func setProgress(ctx context.Context, text string) bool {
	number, message, _ := strings.Cut(strings.TrimSpace(text), " ")
	percent, err := strconv.ParseFloat(strings.TrimSuffix(number, "%"), 64)
	if err == nil {
		errand.SetProgress(ctx, percent, strings.TrimSpace(message))
	}
	return err == nil
}

// progressLines takes the lines that report progress out of a command's standard error.
type progressLines struct {
	ctx    context.Context
	rest   io.Writer
	line   []byte // the start of one that may be such a line
	inside bool   // of one that is not
}

const progressPrefix = "errand:progress "

func (p *progressLines) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		p.line = append(p.line, part...)
		n, ended := min(len(p.line), len(progressPrefix)), part[len(part)-1] == '\n'
		switch p.inside = p.inside || string(p.line[:n]) != progressPrefix[:n] || len(p.line) > 4<<10; {
		case !p.inside && !ended:
			continue
		case p.inside || !setProgress(p.ctx, string(p.line[n:])):
			p.flush()
		}
		p.line, p.inside = p.line[:0], !ended
	}
	return len(text), nil
}

func (p *progressLines) flush() {
	_, _ = p.rest.Write(p.line) // it never fails
}
