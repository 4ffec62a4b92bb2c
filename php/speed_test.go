//go:build unix

package php_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
)

// The figures of docs/performance.md come from: go test ./php -run - -bench . -benchtime 1x -count 3

// onServers gives each measurement an application, and a server with its default settings.
func onServers(b *testing.B, name string, measure func(*testing.B, *site)) {
	for _, f := range frameworks() {
		for _, backend := range mainBackends {
			b.Run(f.name+"/"+backend+"/"+name, func(b *testing.B) {
				start := map[string]func(...string) (*testserver.Server, error){"mysql": testserver.MySQL, "redis": testserver.Redis}[backend]
				measure(b, newSite(b, f, backend, testenv.Own(b)(start()).URL+map[string]string{"mysql": "?namespace=none"}[backend]))
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// logged starts a worker whose output goes to a file, as under a supervisor.
func (s *site) logged(command ...string) {
	cmd := exec.Command("sh", append([]string{"-c", `exec "$@" >>worker.log 2>&1`, "sh"}, command...)...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "ERRAND_TEST_ROLE=errand")
	testenv.Start(s, cmd)
}

func (s *site) numbers() (numbers []float64) {
	for _, note := range s.notes() {
		number, err := strconv.ParseFloat(note, 64)
		must(s, err)
		numbers = append(numbers, number)
	}
	return numbers
}

func BenchmarkDrain(b *testing.B) {
	for _, processes := range []int{1, 4} {
		for _, who := range []string{"stock", "errand"} {
			onServers(b, fmt.Sprint(processes, "/", who), func(b *testing.B, s *site) {
				jobs := 30_000
				if who == "stock" && s.redis == nil {
					jobs = 3000
				}
				const clock = `push('note(microtime(true))');`
				s.console("run", fmt.Sprintf(`begin(); %s for ($i = 0; $i < %d; $i++) push_empty(); %[1]s commit()`, clock, jobs))
				if who == "errand" {
					s.logged(os.Args[0], "php", fmt.Sprint("--concurrency=", processes))
				}
				for i := 0; who == "stock" && i < processes; i++ {
					s.logged(append([]string{"php", s.script, "queue:work"}, map[bool][]string{true: {"--daemon"}}[s.old()]...)...)
				}
				testenv.Eventually(b, "the last job has run", func() bool { return len(s.notes()) == 2 })
				b.ReportMetric(float64(jobs)/(s.numbers()[1]-s.numbers()[0]), "jobs/s")
			})
		}
	}
}

// BenchmarkPushToStart leaves the worker idle for long enough before each push that it polls at its slowest.
func BenchmarkPushToStart(b *testing.B) {
	onServers(b, "errand", func(b *testing.B, s *site) {
		s.logged(os.Args[0], "php")
		time.Sleep(2 * time.Second)
		for range 4 {
			s.console("run", `for ($i = 0; $i < 25; $i++) { usleep(mt_rand(500000, 600000)); push('note(1000 * (microtime(true) - ' . microtime(true) . '))'); }`)
		}
		s.awaitEmpty()
		waits := slices.Sorted(slices.Values(s.numbers()))
		b.ReportMetric(waits[49], "p50-ms")
		b.ReportMetric(waits[98], "p99-ms")
	})
}
