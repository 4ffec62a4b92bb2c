//go:build unix

package cli_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
)

// site is a store, and a folder in which its workers' commands leave their records.
type site struct {
	*testenv.Client
	t            *testing.T
	address, dir string
}

func onEverySite(t *testing.T, test func(*testing.T, site)) {
	testenv.OnEveryAddress(t, func(t *testing.T, address string) {
		test(t, site{testenv.NewClient(t, testenv.Open(t, address)), t, address, t.TempDir()})
	})
}

func (s site) work(command string, flags ...string) *testenv.Process {
	return testenv.Spawn(s.t, s.dir, "errand", append([]string{"work", "--store", s.address, "--exec", command}, flags...)...)
}

func (s site) lines(file string) []string { return testenv.Lines(filepath.Join(s.dir, file)) }

func (s site) awaitLines(file string, n int) []string {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprintf("%s has %d lines", file, n), func() bool { return len(s.lines(file)) >= n })
	return s.lines(file)
}

// hang is a command with a grandchild, whose ID it records.
const hang = `sleep 600 & echo $! >> hanging; wait`

func (s site) awaitGone(pid string) {
	s.t.Helper()
	testenv.Eventually(s.t, "process "+pid+" is gone", func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
}

func many(task string, n int) []errand.Request {
	requests := make([]errand.Request, n)
	for i := range requests {
		requests[i] = errand.Request{Task: task, Key: strconv.Itoa(i), Tries: 1}
	}
	return requests
}

func TestKilledWorkersJobRunsAgainWithinTwentySecondsAtNoCost(t *testing.T) {
	onEverySite(t, func(t *testing.T, s site) {
		s.Add(errand.Request{Task: "victim", Tries: 1})
		s.Add(many("backlog", 1000)...)
		first := s.work(hang, "--concurrency", "1")
		pid := s.awaitLines("hanging", 1)[0]
		first.Kill()
		killed := time.Now()
		s.work(`[ $ERRAND_TASK = victim ] && echo $ERRAND_ATTEMPT >> again || sleep 0.2`, "--concurrency", "1")
		s.awaitGone(pid)
		testenv.Equal(t, "attempt", s.awaitLines("again", 1), []string{"1"})
		if took := time.Since(killed); took > 20*time.Second {
			t.Fatalf("it ran again after %s", took)
		}
	})
}

func TestFrozenWorkerIsCancelledAndChangesNothing(t *testing.T) {
	onEverySite(t, func(t *testing.T, s site) {
		id := s.Add(errand.Request{Task: "t", Tries: 1})
		frozen := s.work(hang, "--lease", "2s", "--concurrency", "1")
		pid := s.awaitLines("hanging", 1)[0]
		// A process that is frozen in the middle of a write holds its locks, so try for a better moment.
		testenv.Eventually(t, "the worker is frozen between writes", func() bool {
			frozen.Signal(syscall.SIGCONT)
			time.Sleep(20 * time.Millisecond)
			frozen.Signal(syscall.SIGSTOP)
			time.Sleep(20 * time.Millisecond)
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			_, err := s.Push(ctx, errand.Request{Task: "probe", Key: "k", After: time.Hour})
			return err == nil
		})
		s.work(`echo >> second; until [ -e finish ]; do sleep 0.05; done; echo second >&2; exit 65`)
		s.awaitLines("second", 1)
		frozen.Signal(syscall.SIGCONT)
		s.awaitGone(pid)
		frozen.Signal(syscall.SIGTERM)
		testenv.Equal(t, "exit status", frozen.Wait(), 0)
		testenv.Equal(t, "state after the first worker has reported", s.Get(id).State, errand.Running)
		testenv.Must(t, os.WriteFile(filepath.Join(s.dir, "finish"), nil, 0o600))
		s.Await(testenv.Counts{Failed: 1, Scheduled: 1})
		testenv.Equal(t, "error", s.Get(id).LastError(), "exit status 65: second")
		testenv.Equal(t, "runs", len(s.lines("hanging"))+len(s.lines("second")), 2)
	})
}

func TestSignalLetsShortJobsFinishAndGivesBackTheRest(t *testing.T) {
	for name, grace := range map[string]string{"after the grace time": "3s", "at a second signal": "1h"} {
		t.Run(name, func(t *testing.T) {
			onEverySite(t, func(t *testing.T, s site) {
				s.Add(slices.Concat(many("short", 1), many("long", 1), many("unstarted", 3))...)
				worker := s.work(`if [ $ERRAND_TASK = short ]; then until [ -e finish ]; do sleep 0.05; done; else trap "exit 0" TERM; `+hang+`; fi`,
					"--concurrency", "2", "--grace", grace)
				pid := s.awaitLines("hanging", 1)[0]
				worker.Signal(syscall.SIGTERM)
				testenv.Eventually(t, "the worker is stopping", func() bool { return strings.Contains(worker.Output.String(), "stopping") })
				testenv.Must(t, os.WriteFile(filepath.Join(s.dir, "finish"), nil, 0o600))
				if grace == "1h" {
					s.Await(testenv.Counts{Done: 1, Running: 1, Ready: 3})
					worker.Signal(syscall.SIGINT)
				}
				testenv.Equal(t, "exit status", worker.Wait(), 0)
				testenv.Equal(t, "counts", s.Counts(), testenv.Counts{Done: 1, Ready: 4})
				s.awaitGone(pid)
				next := s.List(errand.Filter{})[0]
				testenv.Equal(t, "first in line", []any{next.Task, next.Attempts}, []any{"long", 0})
			})
		})
	}
}

func TestJobThatKillsItsWorkerIsFailedAndItsNeighboursAreNot(t *testing.T) {
	onEverySite(t, func(t *testing.T, s site) {
		s.Add(slices.Insert(many("good", 1000), 500, errand.Request{Task: "poison"})...)
		const command = `if [ $ERRAND_TASK = poison ]; then kill -9 $PPID; sleep 600; else echo $ERRAND_KEY >> good; fi`
		deaths := 0
		for s.work(command, "--lease", "2s", "--concurrency", "8", "--stop-when-empty").Wait() != 0 {
			if deaths++; deaths > 20 {
				t.Fatal("the job is never found")
			}
		}
		testenv.Equal(t, "counts", s.Counts(), testenv.Counts{Done: 1000, Failed: 1})
		testenv.Equal(t, "good jobs that ran", len(slices.Compact(slices.Sorted(slices.Values(s.lines("good"))))), 1000)
		if failed := s.List(errand.Filter{})[0]; failed.Task != "poison" || !strings.Contains(failed.LastError(), "keeps killing its worker") {
			t.Fatalf("%s failed with %q", failed.Task, failed.LastError())
		}
	})
}

// sourceFiles returns a job for each of up to limit Go files of the standard library's net
// package, and the line that a checksum of it gives.
func sourceFiles(t *testing.T, limit int) (jobs []byte, sums []string) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	testenv.Must(t, err)
	testenv.Must(t, filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "src", "net"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || len(sums) == limit {
			return err
		}
		line, _ := json.Marshal(map[string]string{"task": "sum", "key": path})
		data, err := os.ReadFile(path)
		jobs, sums = append(append(jobs, line...), '\n'), append(sums, fmt.Sprintf("%x  %s", sha256.Sum256(data), path))
		return err
	}))
	return jobs, slices.Sorted(slices.Values(sums))
}

func TestEveryFileIsChecksummedAlthoughOneOfTwoWorkersIsKilled(t *testing.T) {
	jobs, sums := sourceFiles(t, 400)
	onEverySite(t, func(t *testing.T, s site) {
		testenv.Must(t, os.WriteFile(filepath.Join(s.dir, "jobs.jsonl"), jobs, 0o600))
		run(t, s.dir, "push", "--store", s.address, "--file", "jobs.jsonl")
		const command = `{ sha256sum "$ERRAND_KEY" || shasum -a 256 "$ERRAND_KEY"; } >> sums`
		doomed, survivor := s.work(command, "--lease", "2s"), s.work(command, "--stop-when-empty")
		s.awaitLines("sums", len(sums)/3)
		doomed.Kill()
		testenv.Equal(t, "exit status", survivor.Wait(), 0)
		testenv.Equal(t, "sums", slices.Compact(slices.Sorted(slices.Values(s.lines("sums")))), sums)
		testenv.Equal(t, "counts", s.Counts(), testenv.Counts{Done: len(sums)})
	})
}
