package supervise

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/internal/control"
	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/internal/wake"
)

// program carries out the directives for one program, one after another.
type program struct {
	*Supervisor
	Program
	end     context.CancelFunc
	ended   chan struct{}
	earlier []*program // its former settings, whose processes may still be stopping

	mu        sync.Mutex
	processes []*process // nil where there has been none yet
	replaced  []*process // by a restart, and perhaps still stopping
}

func (s *Supervisor) adopt(config Program, earlier []*program) *program {
	ctx, end := context.WithCancel(context.Background())
	p := &program{Supervisor: s, Program: config, end: end, ended: make(chan struct{}), earlier: earlier, processes: make([]*process, len(config.Processes))}
	informed, seen := s.Board.Informed(), s.Board.For(p.Name)
	autostart := sync.OnceFunc(func() {
		if p.Autostart && ctx.Err() == nil && !s.Board.For(p.Name).Stopped {
			p.start()
		}
	})
	waits := len(earlier) > 0 && !p.Overlap
	if !waits {
		autostart() // here, so that programs start in the order of their priorities
	}
	s.running.Go(func() {
		defer close(p.ended)
		defer p.stop()
		if waits {
			awaitEnd(earlier)
			autostart()
		}
		p.follow(ctx, seen, informed)
	})
	return p
}

// follow acts on directives that are newer than seen. If the store was away at first, those that it
// finds there later are not newer, but a stop still holds.
func (p *program) follow(ctx context.Context, seen control.Directive, informed bool) {
	changed := wake.NewSignal()
	defer p.Board.Changes.Add(changed.Send)()
	for live := ctx.Err() == nil; live; live = changed.Wait(ctx, time.Hour) {
		nowInformed, d := p.Board.Informed(), p.Board.For(p.Name)
		switch {
		case d.Stopped:
			p.stop()
		case !informed || d.Generation == seen.Generation:
		case d.Restarts > seen.Restarts:
			p.roll(ctx)
		default:
			p.start()
			p.await(ctx, p.list()...)
		}
		seen, informed = d, nowInformed
		p.Board.Obey(p.Name, d)
	}
}

func (p *program) list() (processes []*process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, process := range slices.Concat(p.processes, p.replaced) {
		if process != nil {
			processes = append(processes, process)
		}
	}
	return processes
}

func (p *program) replace(i int) *process {
	next := p.launch(p.Processes[i])
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replaced = slices.DeleteFunc(append(p.replaced, p.processes[i]), func(old *process) bool { return old == nil || closed(old.ended) })
	p.processes[i] = next
	return next
}

func (p *program) start() {
	for i, process := range p.processes {
		if process == nil || closed(process.ended) {
			p.replace(i)
		}
	}
}

func (p *program) await(ctx context.Context, processes ...*process) {
	for _, process := range processes {
		select {
		case <-process.settled:
		case <-ctx.Done():
		}
	}
}

func (p *program) stop() {
	for _, process := range p.list() {
		process.stop()
	}
	for _, process := range p.list() {
		<-process.ended
	}
	awaitEnd(p.earlier)
	p.earlier = nil
}

// roll restarts one process after another, each when the one before has started. It starts none that
// is stopped or has exited.
func (p *program) roll(ctx context.Context) {
	for i, old := range p.processes {
		if old == nil || closed(old.ended) || ctx.Err() != nil {
			continue
		}
		if old.stop(); !p.Overlap {
			select {
			case <-old.ended:
			case <-ctx.Done():
			}
		}
		if ctx.Err() == nil && !p.Board.For(p.Name).Stopped {
			p.await(ctx, p.replace(i))
		}
	}
}

func (p *program) describe() (states []job.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	add := func(spec Spec, s job.Process) {
		if s.Program, s.Group, s.Name, s.Stdout = p.Name, p.Group, spec.Name, spec.Stdout.Path; !spec.MergeStderr {
			s.Stderr = spec.Stderr.Path
		}
		states = append(states, s)
	}
	for i, process := range p.processes {
		add(p.Processes[i], process.describe())
	}
	for _, process := range p.replaced {
		if state := process.describe(); state.PID != 0 {
			add(process.spec, state)
		}
	}
	return states
}
