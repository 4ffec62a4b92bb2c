package web_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
	"github.com/errand/errand/web"
)

func TestMetricsAreRightAndBounded(t *testing.T) {
	t.Parallel()
	s := serve(t, memory.New(), web.Options{})
	_, err := double.PushMany(t.Context(), s, []int{1, 2, -3})
	must(t, err)
	s.Drain(double.Handle(doubling))
	for i := range 150 {
		s.Add(errand.Request{Task: "t", Queue: fmt.Sprintf("q%03d", i), After: time.Hour})
	}
	text := s.call("GET /metrics", "").is(200, "errand_store_up 1\n", `errand_jobs_done_total{queue="default"} 2`, `errand_job_errors_total{queue="default"} 1`,
		`errand_jobs{queue="default",state="failed"} 1`, `errand_jobs{queue="(other)",state="scheduled"} 51`).body
	testenv.Equal(t, "queues with a label", strings.Count(text, "\nerrand_queue_paused{"), 101)
	testenv.Equal(t, "lines with other names", regexp.MustCompile(`(?m)^(errand_|#).*\n`).ReplaceAllString(text, ""), "")
}

func TestPromtoolAcceptsTheMetricsAndTheAlerts(t *testing.T) {
	t.Parallel()
	promtool, s := testenv.Program(t, "promtool"), serve(t, memory.New(), web.Options{})
	populate(t, s)
	const alerts = "../examples/alerts.yml"
	text := s.call("GET /metrics", "").is(200).body
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", alerts}} {
		cmd := exec.CommandContext(t.Context(), promtool, args...)
		cmd.Stdin = strings.NewReader(text)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v: %s", args, err, out)
		}
	}
	rules, err := os.ReadFile(alerts)
	must(t, err)
	for _, name := range regexp.MustCompile(`errand_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(text, "# TYPE "+name+" ") && name != "errand_program_processes" { // only the command runs programs
			t.Errorf("there is no metric %s", name)
		}
	}
}
