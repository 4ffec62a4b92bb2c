//go:build unix

package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/process"
)

const cleanINI = `[program:queue]
command=sh -c "sleep 1" %(process_num)02d
directory=/
autostart=true
autorestart=true
numprocs=2
environment=A="1,2",PASSWORD=s3cret
stdout_logfile=%(here)s/%(program_name)s.log
stdout_logfile_maxbytes=1MB
`

func readINI(t *testing.T, dir, text string) (*Config, error) {
	path := filepath.Join(dir, "queue.conf")
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return Read(path, process.Exec{})
}

func TestSupervisordFileReadsTheSameHoweverItWasTyped(t *testing.T) {
	dir := t.TempDir()
	want, err := readINI(t, dir, cleanINI)
	testenv.Must(t, err)
	second := want.Programs[0].Processes[1]
	testenv.Equal(t, "the second process", []any{second.Name, second.Args, second.Env[3:], second.Stdout.Path, second.Stdout.MaxBytes},
		[]any{"queue_01", []string{"sh", "-c", "sleep 1", "01"}, []string{"A=1,2", "PASSWORD=s3cret"}, filepath.Join(dir, "queue.log"), int64(1 << 20)})
	for name, text := range map[string]string{
		"CRLF and BOM":  "\ufeff" + strings.ReplaceAll(cleanINI, "\n", " \r\n\r\n"),
		"comments":      "# 队列\n" + strings.ReplaceAll(cleanINI, "\n", " ; 注释\n"),
		"GBK comments":  strings.ReplaceAll(cleanINI, "\n", "\n;\xd7\xa2\xca\xcd\n"),
		"colons":        strings.NewReplacer("command=", "command: ", "numprocs=", "numprocs : ").Replace(cleanINI),
		"letter case":   strings.NewReplacer("program:", "Program:", "autostart=true", "AutoStart=Yes", "=true", "=ON", "MB", "mb").Replace(cleanINI),
		"continuations": strings.NewReplacer(`" %`, "\"\n\t%", `",P`, "\",\n  P").Replace(cleanINI),
		"indented":      "  " + strings.ReplaceAll(cleanINI, "\n", "\n  "),
	} {
		got, err := readINI(t, dir, text)
		testenv.Must(t, err)
		testenv.Equal(t, name, got, want)
	}
}

func TestFaultOfASupervisordFileIsNamedWithItsLine(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"sh -c", "shh -c", `:2: program.queue.command: the program "shh" cannot be run`},
		{"sh -c", "/etc/passwd -c", `:2: program.queue.command: the program "/etc/passwd" cannot be run: permission denied`},
		{`1" `, "1 ", ":2: program.queue.command: Unterminated"},
		{"directory=/", "directory=/no/such", ":3: program.queue.directory: stat /no/such: no such file"},
		{"autostart=true", "user=nobody-at-all", `:4: program.queue.user: there is no user "nobody-at-all"`},
		{"autostart=true", "autostart=maybe", `:4: program.queue.autostart: "maybe" is neither`},
		{"autostart=true", "autostart", ":4: this is neither"},
		{"autostart=true", "stopsignal=END", `:4: program.queue.stopsignal: "END" is none of`},
		{"autostart=true", "process_name=one", ":4: program.queue.process_name: with numprocs above 1"},
		{"process_num)", "process_nun)", `:2: program.queue.command: %(process_nun)02d: there is no such name; the nearest is "process_num"`},
		{"%(here)s", "%(here)", ":8: program.queue.stdout_logfile: %(here): end it with s"},
		{"%(here)s", "%(ENV_CONFIG_TEST_LOGS)s", "the environment variable CONFIG_TEST_LOGS is not set"},
		{"%(here)s", "/no/such", ":8: program.queue.stdout_logfile: stat /no/such"},
		{"=s3cret", `="s3cret`, ":7: program.queue.environment: it cannot be read"},
		{"1,2", "%(1", ":7: program.queue.environment: a %( is not followed by a name"},
		{"1MB\n", "1MB\n[supervisord]\nchildlogdir=/no/such", ":11: supervisord.childlogdir: stat /no/such"},
		{"1MB\n", "1MB\n[program:queue]\ncommand=sh", ":10: program.queue: this name is taken"},
		{"1MB\n", "1MB\n[group:g]\nprograms=queu", `:11: group.g.programs: there is no [program:queu]; the nearest is "queue"`},
		{cleanINI, "[supervisord]", "has no [program:NAME]"},
	} {
		_, err := readINI(t, t.TempDir(), strings.Replace(cleanINI, test.old, test.new, 1))
		if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), "queue.conf") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q in place of %.20q gives: %v\nwant %s", test.new, test.old, err, test.want)
		}
	}
}

func TestProcessesShareTheDefaultsAndNothingElse(t *testing.T) {
	t.Setenv("LIST", "b")
	config, err := readINI(t, t.TempDir(), fmt.Sprint("[supervisord]\numask=077\nuser=", os.Geteuid(), `
[program:off]
command=sh
numprocs=0
[program:on]
command=sh %(ENV_LIST)s
environment=LIST="a:%(ENV_LIST)s",TOP="/"
directory=%(ENV_TOP)s
numprocs=2`))
	testenv.Must(t, err)
	last := config.Programs[0].Processes[1]
	testenv.Equal(t, "programs, and the last process", []any{len(config.Programs), last.Args[1], last.Dir, last.Umask, int(last.User.UID)}, []any{1, "a:b", "/", 0o77, os.Geteuid()})
}

func TestIgnoredNameThatLooksLikeATypoIsPointedOut(t *testing.T) {
	config, err := readINI(t, t.TempDir(), cleanINI+"stopsignl=INT\n[progrm:b]\n[supervisorctl]")
	testenv.Must(t, err)
	testenv.Equal(t, "ignored", config.Ignored, []string{`[program:queue] stopsignl (is "stopsignal" meant?)`, `[progrm:b] (is "program" meant?)`, "[supervisorctl]"})
}

func TestValueFromTheEnvironmentIsNotExpandedAgain(t *testing.T) {
	t.Setenv("SECRET", "a%%b%(c")
	config, err := readText(t, "[program.p]\ncommand = 'sh'\nenvironment = { A = '${SECRET}' }")
	testenv.Must(t, err)
	testenv.Equal(t, "environment", config.Programs[0].Processes[0].Env[3:], []string{"A=a%%b%(c"})
}

func FuzzSupervisord(f *testing.F) {
	f.Add(cleanINI)
	f.Add("[program:]\n a\n=\n[group:g]\nprograms=,\n[program:b]\ncommand=%(\nenvironment='")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "include") {
			return // that would read this machine's files
		}
		config, err := readINI(t, dir, text)
		if err != nil && (!strings.Contains(err.Error(), "queue.conf") || strings.Contains(err.Error(), "queue.conf:0:")) {
			t.Fatalf("the error names no place: %v", err)
		}
		for i := 0; err == nil && i < len(config.Programs); i++ {
			if spec := config.Programs[i].Processes[0]; !filepath.IsAbs(spec.Path) || len(spec.Args) == 0 {
				t.Fatalf("a program that cannot be started was accepted: %+v", spec)
			}
		}
	})
}
