package worker

import "time"

// paceWindow is how much work a worker claims ahead of its free slots.
const paceWindow = 100 * time.Millisecond

// pace counts the quick jobs that finished in the last window or so. That many more are likely to
// start within the next one. Slow jobs do not count, so they are claimed only for free slots.
type pace struct {
	since             time.Time
	current, previous int
}

func (p *pace) finished(now time.Time, took time.Duration) {
	p.advance(now)
	if took < paceWindow {
		p.current++
	}
}

func (p *pace) ahead(now time.Time) int {
	p.advance(now)
	return min(max(p.current, p.previous), 2*maxBatch)
}

func (p *pace) advance(now time.Time) {
	switch age := now.Sub(p.since); {
	case age >= 2*paceWindow:
		*p = pace{since: now}
	case age >= paceWindow:
		*p = pace{since: now, previous: p.current}
	}
}
