package process

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/pool"
)

// Pool hands jobs to long-lived processes of a shell command, so that their start-up is paid once.
// It starts as many as there are jobs at once.
//
// A process reads a line of JSON for each job, and answers on standard output with a line
// "$ERRAND_REPLY STATUS [MESSAGE]", where the status means what an exit status means to [Exec].
// After status 0, the message is the result of a job that is kept. Before that line, any number of lines
// "$ERRAND_REPLY progress PERCENT [MESSAGE]" may come. All its other output is only logged. It exits when its input ends.
type Pool struct {
	Exec
	// A process is replaced between two jobs when it has reached one of these, unless that is 0.
	MaxJobs   int
	MaxMemory uint64 // resident bytes, with its descendants

	members pool.Pool
}

// request is a job as a process gets it. The payload is a string, so that it arrives byte for byte.
type request struct {
	ID      string `json:"id"`
	Task    string `json:"task"`
	Queue   string `json:"queue"`
	Attempt int    `json:"attempt"`
	Snoozes int    `json:"snoozes"`
	Key     string `json:"key"`
	Tenant  string `json:"tenant"`
	Group   string `json:"group"`
	Payload string `json:"payload"`
}

// Handle has a process run one job. One that crashes, or does not answer before ctx ends, is replaced.
func (p *Pool) Handle(ctx context.Context, job *errand.Job) error {
	line, _ := json.Marshal(request{job.ID, job.Task, job.Queue, job.Attempt, job.Snoozes, job.Key, job.Tenant, job.Group, string(job.Payload)})
	m, err := p.members.Take(p.start)
	if err != nil {
		return err
	}
	m.OnProgress(func(text string) { setProgress(ctx, text) })
	answer, err := m.Ask(ctx, append(line, '\n'))
	if errors.Is(err, pool.ErrGone) {
		return p.Handle(ctx, job)
	} else if err != nil {
		return err
	}
	p.members.Return(m, p.MaxJobs > 0 && m.Answered() >= p.MaxJobs || p.MaxMemory > 0 && m.Outweighs(p.MaxMemory))
	if answer.Status == 0 && job.Kept {
		return (&output{text: []byte(answer.Message)}).keep(ctx)
	}
	return p.reported(answer.Status, answer.Message)
}

func (p *Pool) start() (*pool.Member, error) {
	cmd := p.command()
	cmd.Stdout, cmd.Stderr = p.Stdout, p.Stderr
	return pool.Start(cmd, pool.Manner{Patience: time.Second})
}

// Close ends the processes, once no job is running. The pool can be used again.
func (p *Pool) Close() { p.members.Close() }
