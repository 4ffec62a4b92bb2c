package store

import (
	"math"
	"time"
)

// Range is the jobs of one state in some lanes, taken together in the order of due time and ID.
type Range struct {
	State State
	Lanes []string
}

// Claim asks for jobs whose due time has come. Each job that it returns is Running, with its
// revision and Claims raised by one, and is not due again until the lease ends. The returned Due is
// the one from before the claim, so that a job can be given back to its place.
//
// A claim may pass over jobs that a concurrent claim or change is working on.
type Claim struct {
	Picks []Pick
	Lease time.Duration
	// MaxBytes ends the claim after the job with which the payloads reach this size.
	MaxBytes int
}

// Pick takes up to Limit jobs: all that are due in the first range, then in the second, and so on.
// A claim names each lane of a state at most once.
type Pick struct {
	Ranges []Range
	Limit  int
}

// Scan asks for a page of a range.
type Scan struct {
	Range
	After Position // the page starts behind it; Start for the first page
	Limit int
	// MaxBytes ends the page after the job with which the payloads reach this size.
	// With 0, no payloads are read.
	MaxBytes int
}

// Start is the position before every job.
var Start = Position{Due: math.MinInt64 / 2}

// Lookup names jobs by ID and by the keys that they hold.
type Lookup struct {
	IDs      []string
	Keys     []string
	Payloads bool // read the payloads too
}

// LaneQuery asks for the lanes of some states.
type LaneQuery struct {
	States []State // at least one, ascending
	// Count fills in Total and Due, which may take time in proportion to the number of jobs.
	Count bool
}

// Survey is the lanes at one moment.
type Survey struct {
	Now   Time
	Lanes []Lane
}

// Lane describes the jobs of one state in one lane. There is at least one.
type Lane struct {
	State State
	Name  string
	Head  Time // the earliest due time
	Total int
	Due   int // how many are due at the survey's time
}
