//go:build unix

package process

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/proctree"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
)

func TestExampleWorkersRunJobsAndReportFailures(t *testing.T) {
	for program, file := range map[string]string{"python3": "worker.py", "node": "worker.mjs", "php": "worker.php"} {
		t.Run(program, func(t *testing.T) {
			output := &proctree.Tail{}
			pool := &Pool{Exec: Exec{Command: testenv.Program(t, program) + " " + file, Dir: "../examples/pool", Stdout: output}}
			c := testenv.NewClient(t, memory.New())
			for _, payload := range []string{"{\n\"name\": \"世界\"}", "null", `{"name": "a\u2028b", "padding": "` + strings.Repeat("x", 1<<20) + `"}`} {
				c.Add(errand.Request{Task: "greet", Payload: json.RawMessage(payload), Tries: 1})
			}
			c.Drain(errand.HandleAny(pool.Handle), errand.Concurrency(1))
			pool.Close()
			testenv.Equal(t, "output", output.String(), "hello, 世界\nhello, a\u2028b")
			testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Done: 2, Failed: 1})
			if failure := c.List(errand.Filter{})[0].LastError(); !strings.HasPrefix(failure, "status 1: ") {
				t.Errorf("the worker did not answer for the bad job: %s", failure)
			}
		})
	}
}

func TestDocsShowThePythonWorker(t *testing.T) {
	worker, err := os.ReadFile("../examples/pool/worker.py")
	testenv.Must(t, err)
	testenv.Equal(t, "the block", strings.TrimSpace(testenv.DocBlocks(t, "..", "python")[0].Text), strings.TrimSpace(string(worker)))
}

// moody acts as its job's task says, and names its process in each answer.
const moody = `while read -r job; do
	case $job in
	*'"task":"crash"'*) echo dying >&2; exit 3 ;;
	*'"task":"hang"'*) sleep 600 & wait ;;
	*'"task":"noise"'*) echo 0; echo errand-X 0; printf 'no newline' ;;
	*'"task":"word"'*) echo $ERRAND_REPLY ok; continue ;;
	*'"task":"grow"'*) kept=$(head -c 30000000 /dev/zero | tr '\0' x) ;;
	esac
	echo "$ERRAND_REPLY 1 $$"
done`

func TestProcessIsReplacedOnlyWhenItMustBe(t *testing.T) {
	for task, want := range map[string]struct {
		replaced bool
		answer   string
	}{
		"noise": {false, "status 1: "}, "word": {false, `"ok" does not start with a status`},
		"crash": {true, "(exit status 3): dying"}, "hang": {true, "without an answer"}, "grow": {true, "status 1: "},
	} {
		t.Run(task, func(t *testing.T) {
			t.Parallel()
			pool := &Pool{Exec: Exec{Command: moody}, MaxMemory: 20 << 20}
			defer pool.Close()
			first := pool.Handle(t.Context(), &errand.Job{}).Error()
			time.Sleep(time.Second) // until it is weighed again
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if task == "hang" {
				time.AfterFunc(100*time.Millisecond, cancel)
			}
			if err := pool.Handle(ctx, &errand.Job{Task: task}); !strings.Contains(fmt.Sprint(err), want.answer) {
				t.Errorf("the result is %v, want %q", err, want.answer)
			}
			testenv.Equal(t, "replaced", pool.Handle(t.Context(), &errand.Job{}).Error() != first, want.replaced)
		})
	}
}

func TestProcessIsReplacedAfterMaxJobs(t *testing.T) {
	pool := &Pool{Exec: Exec{Command: moody}, MaxJobs: 3}
	defer pool.Close()
	var processes []string
	for range 7 {
		processes = append(processes, pool.Handle(t.Context(), &errand.Job{}).Error())
	}
	testenv.Equal(t, "processes", len(slices.Compact(processes)), 3)
}

func TestProcessThatExitsBetweenJobsCostsNoTry(t *testing.T) {
	pool := &Pool{Exec: Exec{Command: `head -n 1 >/dev/null; echo $ERRAND_REPLY 0; sleep 0.02`}}
	defer pool.Close()
	for _, size := range []int{1, 1, 1 << 20, 1} {
		testenv.Must(t, pool.Handle(t.Context(), &errand.Job{Payload: bytes.Repeat([]byte("1"), size)}))
	}
}
