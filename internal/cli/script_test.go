package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/errand/errand/internal/cli"
	"github.com/errand/errand/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.ServeRoles(map[string]func([]string) int{"errand": cli.Main})
	testscript.Main(testenv.Suite{M: m}, map[string]func(){"errand": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

func TestScripts(t *testing.T) {
	if _, err := os.Stat("/bin/sh"); err != nil {
		testenv.Missing(t, "the scripts need a Unix shell: %v", err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// "status N ARGS..." runs errand, and expects that exit status.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec("errand", args[1:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, want %s", got, args[0])
				}
			},
			// "keep NAME" puts the last command's output in a variable.
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
		},
	})
}

// run runs the command to its end, and returns its output.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	p := testenv.Spawn(t, dir, "errand", args...)
	testenv.Equal(t, "exit status of "+strings.Join(args, " "), p.Wait(), 0)
	return p.Output.String()
}

func TestEveryCommandHasAnExampleInItsHelp(t *testing.T) {
	dir := t.TempDir()
	var visit func(path ...string)
	visit = func(path ...string) {
		help := run(t, dir, append(path, "--help")...)
		if !strings.Contains(help, "\nExamples:\n") {
			t.Errorf("errand %s has no example", strings.Join(path, " "))
		}
		_, commands, _ := strings.Cut(help, "Available Commands:\n")
		commands, _, _ = strings.Cut(commands, "\n\n")
		for line := range strings.Lines(commands) {
			if name := strings.Fields(line)[0]; name != "help" && (len(path) == 0 || path[0] != "completion") {
				visit(append(path[:len(path):len(path)], name)...)
			}
		}
	}
	visit()
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) > 0 {
		t.Errorf("help has left %v", files)
	}
}
