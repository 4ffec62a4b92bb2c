package process

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/proctree"
)

// Pool hands jobs to long-lived processes of a shell command, so that their start-up is paid once.
// It starts as many as there are jobs at once.
//
// A process reads a line of JSON for each job, and answers on standard output with a line
// "$ERRAND_REPLY STATUS [MESSAGE]", where the status means what an exit status means to [Exec].
// All its other output is only logged. It exits when its input ends.
type Pool struct {
	Exec
	// A process is replaced between two jobs when it has reached one of these, unless that is 0.
	MaxJobs   int
	MaxMemory uint64 // resident bytes, with its descendants

	mu       sync.Mutex
	idle     []*member
	retiring sync.WaitGroup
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
	m, err := p.take()
	if err != nil {
		return err
	}
	answer, err := m.ask(ctx, append(line, '\n'))
	if errors.Is(err, errGone) {
		return p.Handle(ctx, job)
	} else if err != nil {
		return err
	}
	if p.spent(m) {
		p.retiring.Go(m.retire)
	} else {
		p.mu.Lock()
		p.idle = append(p.idle, m)
		p.mu.Unlock()
	}
	return p.reported(answer.status, answer.message)
}

// take prefers the process that worked last, whose caches are warm.
func (p *Pool) take() (*member, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		m := p.idle[last]
		p.idle = p.idle[:last]
		return m, nil
	}
	p.mu.Unlock()
	return startMember(p.Exec)
}

func (p *Pool) spent(m *member) bool {
	if m.jobs++; m.jobs == p.MaxJobs {
		return true
	}
	if p.MaxMemory == 0 || time.Now().Before(m.nextWeighing) {
		return false
	}
	began := time.Now()
	memory := proctree.Memory(m.cmd.Process.Pid)
	m.nextWeighing = time.Now().Add(min(50*time.Since(began), time.Second)) // so that it takes little of the time
	return memory > p.MaxMemory
}

// Close ends the processes, once no job is running. The pool can be used again.
func (p *Pool) Close() {
	p.mu.Lock()
	for _, m := range p.idle {
		p.retiring.Go(m.retire)
	}
	p.idle = nil
	p.mu.Unlock()
	p.retiring.Wait()
}
