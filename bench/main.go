// Command bench runs Errand and its peers in turn on the same work, and prints the results as
// Markdown. Each measurement gets a new process and a new, empty store.
//
//	go run . [-engine sqlite] [-rounds 5] [-workloads drain,push-64] [-only errand]
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
)

var (
	engineNames   = flag.String("engine", "", "engines to run, separated by commas (default all)")
	workloadNames = flag.String("workloads", "", "workloads to run, separated by commas (default all)")
	only          = flag.String("only", "", "run only the contenders whose name contains one of these, separated by commas")
	rounds        = flag.Int("rounds", 5, "measurements of each contender")
	profile       = flag.String("cpuprofile", "", "write a CPU profile of the last measurement to this file")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if flag.NArg() == 4 {
		err = child(ctx, flag.Arg(0), flag.Arg(1), flag.Arg(2), flag.Arg(3))
	} else {
		err = compare(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func chosen(list string, matches func(string) bool) bool {
	return list == "" || slices.ContainsFunc(strings.Split(list, ","), matches)
}

func compare(ctx context.Context) error {
	for _, e := range engines {
		if chosen(*engineNames, func(name string) bool { return name == e.name }) {
			if err := compareOn(ctx, e); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	return nil
}

func compareOn(ctx context.Context, e engine) error {
	site, err := e.start()
	if err != nil {
		return err
	}
	defer site.close()
	results := report{}
	for _, w := range workloads {
		if !chosen(*workloadNames, func(name string) bool { return name == w.name }) {
			continue
		}
		// Rounds are the outer loop, so that a slow minute of the machine falls on everyone.
		for round := range *rounds {
			for _, c := range e.contenders {
				if !w.suits(e, c) || !chosen(*only, func(part string) bool { return strings.Contains(c.name, part) }) {
					continue
				}
				figures, err := measure(ctx, site, e, c, w)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, c.name, err)
				}
				fmt.Fprintf(os.Stderr, "%s %s round %d, %s: %.2f\n", e.name, w.name, round+1, c.name, figures)
				results.add(w, c, figures)
			}
		}
	}
	results.print(os.Stdout, e)
	return nil
}

func measure(ctx context.Context, site site, e engine, c contender, w workload) (figures []float64, err error) {
	address, err := site.empty(ctx)
	if err != nil {
		return nil, err
	}
	cmd := self(ctx, "-cpuprofile="+*profile, e.name, c.name, w.name, address)
	if c.node != nil {
		if err := installNodePeers(); err != nil {
			return nil, err
		}
		cmd = exec.CommandContext(ctx, "node", slices.Concat([]string{"node/measure.js"}, c.node, []string{w.name, address})...)
		cmd.Stderr = os.Stderr
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(out, &figures)
	return figures, err
}

var installNodePeers = sync.OnceValue(func() error {
	out, err := exec.Command("npm", "install", "--no-package-lock", "--prefix", "node").CombinedOutput()
	if err != nil {
		return fmt.Errorf("npm install: %w\n%s", err, out)
	}
	return nil
})

func self(ctx context.Context, args ...string) *exec.Cmd {
	program, _ := os.Executable()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = os.Stderr
	return cmd
}

// child takes one measurement, and prints its figures.
func child(ctx context.Context, engineName, contenderName, workloadName, address string) error {
	e := engines[slices.IndexFunc(engines, func(e engine) bool { return e.name == engineName })]
	c := e.contenders[slices.IndexFunc(e.contenders, func(c contender) bool { return c.name == contenderName })]
	q, err := c.open(ctx, address)
	if err != nil {
		return err
	}
	switch workloadName {
	case remoteWorker:
		return reportStarts(ctx, q)
	case drainWorker:
		return drainShare(ctx, q.(errandQueue))
	}
	w := workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == workloadName })]
	figures, err := w.run(ctx, subject{q, address, func(role string) *exec.Cmd { return self(ctx, engineName, contenderName, role, address) }})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(figures)
}

// profiled starts the CPU profile, if one was asked for, so that it leaves out the set-up.
func profiled() (stop func()) {
	file, err := os.Create(*profile)
	if err != nil || pprof.StartCPUProfile(file) != nil {
		return func() {}
	}
	return pprof.StopCPUProfile
}
