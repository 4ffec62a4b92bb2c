package worker

import (
	"math/rand/v2"
	"time"
)

// GrowingBackoff starts at 2 s and triples, to at most 1 h. It adds up to a tenth at random,
// so that jobs that failed together do not return together.
func GrowingBackoff(attempt int) time.Duration {
	const longest = time.Hour * 10 / 11
	wait := 2 * time.Second
	for ; attempt > 1 && wait < longest; attempt-- {
		wait = min(3*wait, longest)
	}
	return wait + rand.N(wait/10)
}
