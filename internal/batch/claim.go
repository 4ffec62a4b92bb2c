package batch

import (
	"cmp"
	"slices"

	"github.com/errand/errand/store"
)

// Claim walks the picks of a claim within its limits. take claims the due jobs of one page and
// returns them as they were before; Claim returns them as the contract describes.
func Claim(claim store.Claim, take func(store.Scan) ([]store.Job, error)) ([]store.Job, error) {
	var claimed []store.Job
	bytes := claim.MaxBytes
	for _, pick := range claim.Picks {
		limit := pick.Limit
		for _, r := range pick.Ranges {
			if limit <= 0 || bytes <= 0 {
				break
			}
			jobs, err := take(store.Scan{Range: r, Limit: limit, MaxBytes: bytes})
			if err != nil {
				return nil, err
			}
			for i := range jobs {
				Claimed(&jobs[i])
				bytes -= len(jobs[i].Payload)
			}
			limit -= len(jobs)
			if claimed == nil {
				claimed = jobs
			} else {
				claimed = append(claimed, jobs...)
			}
		}
	}
	return claimed, nil
}

// Claimed turns a job as it was before a claim into what the claim returns.
func Claimed(job *store.Job) {
	job.State = store.Running
	job.Rev++
	job.Claims++
}

// Page sorts jobs from several lanes, and cuts them to the limits of scan.
func Page(jobs []store.Job, scan store.Scan) []store.Job {
	slices.SortFunc(jobs, func(a, b store.Job) int { return a.Position().Compare(b.Position()) })
	bytes := 0
	for i := range jobs {
		bytes += len(jobs[i].Payload)
		if Full(scan, i+1, bytes) {
			clear(jobs[i+1:])
			return jobs[:i+1]
		}
	}
	return jobs
}

// Full reports whether a page with this many jobs and payload bytes has reached a limit of scan.
func Full(scan store.Scan, jobs, bytes int) bool {
	return jobs >= scan.Limit || scan.MaxBytes > 0 && bytes >= scan.MaxBytes
}

// SortLanes puts a survey's lanes in the order of the contract.
func SortLanes(lanes []store.Lane) {
	slices.SortFunc(lanes, func(a, b store.Lane) int {
		return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Head, b.Head))
	})
}
