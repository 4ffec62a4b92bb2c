package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"
)

// start is a handler's report that it has begun a job. Both processes read the same clock.
type start struct {
	n     int
	nanos int64
}

const (
	samples = 100
	// A slow contender gives fewer samples, so that a run stays short.
	sampleTime = 4 * time.Second
)

// timeStarts pushes to an idle worker, one job at a time with a pause of 10 to 60 ms, and returns
// the median and the 99th percentile of the time from the call to the handler's start.
func timeStarts(ctx context.Context, s subject, starts <-chan start) ([]float64, error) {
	random := rand.New(rand.NewPCG(1, 2))
	var millis []float64
	const warmUp = 3
	for n, began := -warmUp, time.Now(); n < samples && time.Since(began) < sampleTime; n++ {
		time.Sleep(time.Duration(10_000+random.IntN(50_000)) * time.Microsecond)
		pushed := time.Now().UnixNano()
		if err := s.push(ctx, payload{n, pad}); err != nil {
			return nil, err
		}
		select {
		case got := <-starts:
			if got.n != n {
				return nil, fmt.Errorf("job %d started in place of job %d", got.n, n)
			}
			millis = append(millis, float64(got.nanos-pushed)/1e6)
		case <-time.After(30 * time.Second):
			return nil, fmt.Errorf("job %d did not start", n)
		}
		if n < 0 {
			millis, began = nil, time.Now()
		}
	}
	return percentiles(millis), nil
}

// percentiles returns the 50th and the 99th.
func percentiles(millis []float64) []float64 {
	slices.Sort(millis)
	return []float64{millis[len(millis)/2], millis[(len(millis)*99+99)/100-1]}
}

func startLocal(ctx context.Context, s subject) ([]float64, error) {
	working, stop := context.WithCancel(ctx)
	starts, stopped := make(chan start, 1), make(chan error)
	go func() { stopped <- s.work(working, func(p payload) { starts <- start{p.N, time.Now().UnixNano()} }) }()
	figures, err := timeStarts(ctx, s, starts)
	stop()
	return figures, errors.Join(err, <-stopped)
}

// remoteWorker is the role of the process that reportStarts runs in.
const remoteWorker = "remote-worker"

// reportStarts prints each start, until its standard input ends.
func reportStarts(ctx context.Context, q queue) error {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return q.work(ctx, func(p payload) { fmt.Println(p.N, time.Now().UnixNano()) })
}

func startRemote(ctx context.Context, s subject) ([]float64, error) {
	worker := s.spawn(remoteWorker)
	in, inErr := worker.StdinPipe()
	out, outErr := worker.StdoutPipe()
	if err := errors.Join(inErr, outErr, worker.Start()); err != nil {
		return nil, err
	}
	starts := make(chan start, 1)
	go func() {
		for {
			var s start
			if _, err := fmt.Fscanln(out, &s.n, &s.nanos); err != nil {
				return
			}
			starts <- s
		}
	}()
	figures, err := timeStarts(ctx, s, starts)
	return figures, errors.Join(err, in.Close(), worker.Wait())
}
