package worker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

// planner decides which lanes a claim draws from.
type planner struct {
	*Config
	credit map[string]int // what each queue is owed, so that weights hold across small claims
	claims int
}

// tier is the lanes whose jobs are taken together, in due order.
type tier struct {
	queue    string
	state    store.State
	priority int
}

// outlook is the part of a survey that concerns this worker.
type outlook struct {
	due     map[tier]*store.Range
	idle    time.Duration // until the next job falls due, or the next poll
	running bool          // some worker holds a job
}

// passed moves the outlook behind a job that has been claimed.
func (o outlook) passed(j *job.Job) {
	from := store.Waiting
	if j.Stored.Claims > 1 {
		from = store.Running
	}
	if r := o.due[tier{j.Queue, from, j.Priority}]; r != nil {
		r.After = j.Stored.Position()
	}
}

func (p *planner) serves(lane job.Lane) bool {
	return lane == job.Corrupt || // every worker helps to set these aside
		p.handler(lane.Task) != nil && (len(p.Queues) == 0 || slices.Contains(p.Queues, lane.Queue))
}

func (p *planner) look(survey store.Survey, orders Orders, takeLapsed bool) outlook {
	o := outlook{due: map[tier]*store.Range{}, idle: pollInterval}
	for _, stored := range survey.Lanes {
		lane := job.ParseLane(stored.Name)
		if !p.serves(lane) || orders.forbid(lane.Queue) {
			continue
		}
		o.running = o.running || stored.State == store.Running
		if stored.Head > survey.Now {
			o.idle = min(o.idle, stored.Head.Std().Sub(survey.Now.Std()))
		} else if takeLapsed || stored.State != store.Running {
			t := tier{lane.Queue, stored.State, lane.Priority}
			r := cmp.Or(o.due[t], &store.Range{State: t.state, After: store.Position{Due: stored.Head}})
			r.Lanes, r.After.Due = append(r.Lanes, stored.Name), min(r.After.Due, stored.Head)
			o.due[t] = r
		}
	}
	return o
}

// picks shares out limit among the queues that have due jobs. Within a queue, jobs whose lease has
// lapsed come first: they have had their turn in line. Then come the priorities, highest first.
func (p *planner) picks(o outlook, limit int) []store.Pick {
	ranges := map[string][]store.Range{}
	for _, t := range slices.SortedFunc(maps.Keys(o.due), func(a, b tier) int {
		return cmp.Or(cmp.Compare(b.state, a.state), cmp.Compare(b.priority, a.priority))
	}) {
		ranges[t.queue] = append(ranges[t.queue], *o.due[t])
	}
	queues := slices.Sorted(maps.Keys(ranges))
	if len(queues) == 1 || len(p.Queues) > 0 && p.Weights == nil {
		slices.SortFunc(queues, func(a, b string) int { return slices.Index(p.Queues, a) - slices.Index(p.Queues, b) })
		pick := store.Pick{Limit: limit}
		for _, queue := range queues {
			pick.Ranges = append(pick.Ranges, ranges[queue]...)
		}
		return []store.Pick{pick}
	}
	var picks []store.Pick
	for i, share := range p.shares(queues, limit) {
		if share > 0 {
			picks = append(picks, store.Pick{Ranges: ranges[queues[i]], Limit: share})
		}
	}
	// A claim that is cut short by its size must not always cut the same queues.
	first := p.claims % len(picks)
	p.claims++
	return slices.Concat(picks[first:], picks[:first])
}

// shares is smooth weighted round robin: for each job, every queue earns its weight, and the
// richest one gets the job and pays for it.
func (p *planner) shares(queues []string, limit int) []int {
	weights, credit, shares := make([]int, len(queues)), make([]int, len(queues)), make([]int, len(queues))
	total := 0
	for i, queue := range queues {
		weights[i], credit[i] = cmp.Or(p.Weights[queue], 1), p.credit[queue]
		total += weights[i]
	}
	for range limit {
		richest := 0
		for i := range credit {
			if credit[i] += weights[i]; credit[i] > credit[richest] {
				richest = i
			}
		}
		credit[richest] -= total
		shares[richest]++
	}
	p.credit = map[string]int{}
	for i, queue := range queues {
		p.credit[queue] = credit[i]
	}
	return shares
}
