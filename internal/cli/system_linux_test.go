package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/internal/proctree"
	"github.com/errand/errand/internal/testenv"
)

// probe prints all that a supervisor decides about it.
const probe = `printf '<%s>\n' "$@"; pwd; id; umask; env | grep -v ^GORACE= | sort; echo to stderr >&2; echo end; exec sleep 600`

const bothRead = `[supervisord]
nodaemon=true
logfile=%(here)s/own
pidfile=%(here)s/pid
environment=SHARED="all",OWN="all"
[include]
files = conf.d/*.conf
[program:plain]
command=sh probe "two words" 'it''s' a\ b 100%% a;b $HOME * 中文 ; a comment
stdout_logfile=logs/plain
stderr_logfile=logs/plain.err
[program:many]
command: sh %(here)s/probe %(program_name)s %(group_name)s %(process_num)03d
  %(numprocs)d %(host_node_name)s %(ENV_HOME)s %(ENV_SHARED)s
process_name=p%(process_num)d
numprocs=2
numprocs_start=7
directory=%(here)s/conf.d
umask=027
environment=OWN="a,b=c",N=%(process_num)d,
  PLAIN=/x/y:z,SINGLE='q "r" s',EMPTY=""
redirect_stderr=True
stdout_logfile=%(here)s/logs/many%(process_num)d
[group:site]
programs=many, other
`

const bothInclude = `[program:other]
command=/bin/sh %(here)s/../probe %(here)s
user=nobody
redirect_stderr=on
stdout_logfile=%(here)s/../logs/other
[program:idle]
command=sh probe
autostart=no
stdout_logfile=logs/idle
`

func TestProgramsGetWhatSupervisordGivesThem(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "running a program as another user needs root")
	}
	s := localSite(t)
	testenv.Must(t, os.Chmod(filepath.Dir(s.dir), 0o755))
	testenv.Must(t, os.Mkdir(filepath.Join(s.dir, "conf.d"), 0o755))
	s.write("probe", probe)
	s.write("both.conf", bothRead)
	s.write("conf.d/other.conf", bothInclude)
	logsUnder := func(program string, args ...string) map[string]string {
		testenv.Must(t, os.RemoveAll(filepath.Join(s.dir, "logs")))
		testenv.Must(t, os.Mkdir(filepath.Join(s.dir, "logs"), 0o755))
		process, logs := s.start(program, append(args, "-c", filepath.Join(s.dir, "both.conf"))...), map[string]string{}
		defer process.Wait()
		defer process.Signal(syscall.SIGTERM)
		for name, last := range map[string]string{"plain": "end", "plain.err": "to stderr", "many7": "end", "many8": "end", "other": "end"} {
			testenv.Eventually(t, name+" is written", func() bool {
				logs[name] = strings.Join(s.lines("logs/"+name), "\n")
				return strings.HasSuffix(logs[name], last)
			})
		}
		testenv.Equal(t, "output of the one that does not start", len(s.lines("logs/idle")), 0)
		return logs
	}
	theirs, ours := logsUnder("supervisord"), logsUnder("errand", "up")
	has(t, ours["other"], "uid=65534(nobody)", "\nHOME=/nonexistent\n", "\nUSER=nobody\n", "\nLOGNAME=nobody\n")
	account := regexp.MustCompile(`\n(HOME|USER|LOGNAME)=.*`) // the deliberate difference
	ours["other"], theirs["other"] = account.ReplaceAllString(ours["other"], ""), account.ReplaceAllString(theirs["other"], "")
	for name := range theirs {
		testenv.Equal(t, name, ours[name], theirs[name])
	}
}

func TestDebiansStockFileIsRead(t *testing.T) {
	stock, err := os.ReadFile("/etc/supervisor/supervisord.conf")
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	s := localSite(t)
	s.write("stock.conf", strings.ReplaceAll(string(stock), "/etc/supervisor/conf.d", s.dir))
	s.write("queue.conf", "[program:queue]\ncommand=sleep 600\nserverurl=AUTO")
	has(t, run(t, s.dir, "up", "--check", "-c", "stock.conf"), "is fine: 1 [program]", "no meaning here: [unix_http_server]", "[supervisord] pidfile", "[program:queue] serverurl")
}

func TestFullDiskAndEndlessLineBlockNobodyAndFillNoMemory(t *testing.T) {
	s := localSite(t)
	process := s.supervise(fmt.Sprintf("[program.loud]\ncommand = \"sh -c 'head -c 1000000000 /dev/zero; echo >> done; sleep 600'\"\nstdout_logfile = %q",
		filepath.Join(testenv.SmallDisk(t, 1<<20), "log")))
	s.awaitLines("done", 1)
	has(t, process.Output.String(), "output is being dropped")
	if memory := proctree.Memory(process.PID()); memory > 500<<20 {
		t.Errorf("it keeps the line: %d MiB", memory>>20)
	}
}

func TestProcessOneReapsOrphansAndPassesSignalsOn(t *testing.T) {
	namespace := []string{"--pid", "--fork", "--kill-child"}
	if out, err := exec.Command("unshare", append(namespace, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, "a PID namespace needs root: %v: %s", err, out)
	}
	s := localSite(t)
	s.write("worker", `trap 'echo >> asked; exit' TERM
		orphan=$(sleep 0.1 >/dev/null & echo $!)
		while kill -0 $orphan; do sleep 0.05; done # which succeeds for a zombie
		kill -TERM 1; sleep 600 & wait`)
	s.configure("[program.w]\ncommand = 'sh worker'")
	testenv.Equal(t, "exit status", s.start("unshare", append(namespace, "errand", "up")...).Wait(), 0)
	testenv.Equal(t, "graceful stops", len(s.lines("asked")), 1)
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	s := localSite(t)
	s.write("a 100% $file.conf", "[program:w]\ncommand=sleep 600\nstopwaitsecs=3600")
	unit := run(t, s.dir, "service", "-c", "a 100% $file.conf")
	has(t, unit, `a 100%% $$file.conf"`, "TimeoutStopSec=3630")
	s.write("errand.service", unit)
	verify := s.start("systemd-analyze", "verify", filepath.Join(s.dir, "errand.service"))
	testenv.Equal(t, "exit status and complaints", []any{verify.Wait(), strings.Contains(verify.Output.String(), "errand.service")}, []any{0, false})
}
