//go:build unix

package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
)

func (s site) configure(text string) {
	testenv.Must(s.t, os.WriteFile(filepath.Join(s.dir, "errand.toml"), fmt.Appendf(nil, "store = %q\nlease = \"2s\"\n%s", s.address, text), 0o600))
}

func (s site) up() *testenv.Process { return testenv.Spawn(s.t, s.dir, "errand", "up") }

func (s site) distinct(file string) []string {
	return slices.Compact(slices.Sorted(slices.Values(s.lines(file))))
}

func TestNothingIsLostWhenBothUpProcessesAreKilled(t *testing.T) {
	onEverySite(t, func(t *testing.T, s site) {
		server := testenv.Own(t)(testserver.Redis())
		redis := server.Client()
		defer func() { testenv.Must(t, redis.Close()) }()
		s.configure(`
			[task.note]
			exec = 'sleep 0.05; echo "$(cat)" >> notes'
			[task.tick]
			exec = 'echo $ERRAND_DUE >> ticks'
			[listener.a]
			event = "e"
			task = "note"
			[cron.tick]
			schedule = "@every 250ms"
			catch_up = "all"
			task = "tick"
			[loop.beat]
			every = "50ms"
			exec = 'echo >> beats'
			[expiry.orders]
			redis = "` + server.URL + `"
			match = "order:*"
			task = "note"
			when_unsure = "run"`)
		processes := []*testenv.Process{s.up(), s.up()}
		s.awaitLines("ticks", 1)
		const each = 30
		note := errand.NewTimer[string]("note")
		for n := range each {
			testenv.Must(t, redis.Set(t.Context(), fmt.Sprint("order:", n), "", 4*time.Second+time.Duration(n)*150*time.Millisecond).Err())
		}
		testenv.Eventually(t, "the keys have been seen", func() bool { return len(s.List(errand.Filter{Task: "orders:expiry"})) == each })
		for n := range each {
			_, err := note.Set(t.Context(), s.Client, fmt.Sprint(n), time.Duration(n)*200*time.Millisecond, fmt.Sprint("timer", n))
			testenv.Must(t, err)
		}
		for n := range each {
			_, err := errand.NewEvent[string]("e").Emit(t.Context(), s.Client, fmt.Sprint("event", n))
			testenv.Must(t, err)
			if time.Sleep(200 * time.Millisecond); n == 15 {
				processes[0].Kill()
				processes[1].Kill()
			}
		}
		beats, restarted := len(s.lines("beats")), time.Now()
		s.up()
		s.up()
		s.awaitLines("beats", beats+3)
		testenv.Eventually(t, "every timer, event and expiry has run", func() bool { return len(s.distinct("notes")) == 3*each })
		testenv.Eventually(t, "no tick is missing", func() bool {
			var ticks []int64
			for _, line := range s.distinct("ticks") {
				tick, err := time.Parse(time.RFC3339Nano, line)
				testenv.Must(t, err)
				ticks = append(ticks, tick.UnixMilli()/250)
			}
			return slices.Max(ticks) > restarted.UnixMilli()/250 && int(slices.Max(ticks)-slices.Min(ticks))+1 == len(ticks)
		})
	})
}

func TestRestartReadsTheFileAgainAndStopHoldsThroughIt(t *testing.T) {
	onEverySite(t, func(t *testing.T, s site) {
		loop := "[loop.beat]\nevery = \"20ms\"\nexec = 'echo %[1]s >> beats; sleep 0.1; echo %[1]s >> ends'\n"
		s.configure(fmt.Sprintf(loop, "old"))
		process := s.up()
		s.awaitLines("beats", 2)
		run(t, s.dir, "stop", "beat", "--wait")
		stopped := len(s.lines("beats"))
		testenv.Equal(t, "rounds that have ended", len(s.lines("ends")), stopped)

		s.configure("[loop.beat]\nevery = \"1s\"\nexec = \"true\"\nevry = 1")
		fails(t, "no such key", "reload", "--store", s.address)
		has(t, process.Output.String(), "goes on with the file as it was")
		s.configure(fmt.Sprintf(loop, "new"))
		run(t, s.dir, "restart", "--all", "--wait")
		var status errand.Status
		testenv.Must(t, json.NewDecoder(strings.NewReader(run(t, s.dir, "status", "--json"))).Decode(&status))
		testenv.Equal(t, "rounds and state", []any{len(s.lines("beats")), status.Loops[0].State}, []any{stopped, "stopped"})
		run(t, s.dir, "start", "beat")
		testenv.Equal(t, "the next round", s.awaitLines("beats", stopped+1)[stopped], "new")
	})
}

func TestShopOfShellScripts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("../../examples/shop-toml")))
	shell := exec.CommandContext(t.Context(), "sh", filepath.Join(dir, "demo.sh"))
	out, err := shell.CombinedOutput()
	has(t, fmt.Sprint(string(out), err), "try 2 of article", "gave up on", "look 3", "wrote back", "cancelled order:1", "<nil>")
	if strings.Contains(string(out), "cancelled order:2") {
		t.Errorf("the paid order was cancelled:\n%s", out)
	}
}
