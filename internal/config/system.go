package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/errand/errand/internal/supervise"
)

// The settings of a program that are looked up on this machine.

func readSignal(text string) (syscall.Signal, error) {
	for name, signal := range supervise.Signals {
		if strings.TrimPrefix(strings.ToUpper(text), "SIG") == name || text == strconv.Itoa(int(signal)) {
			return signal, nil
		}
	}
	return 0, fmt.Errorf("%.20q is none of %s", text, strings.Join(slices.Sorted(maps.Keys(supervise.Signals)), ", "))
}

// words splits a command, with no shell.
func words(text string) ([]string, error) {
	if runtime.GOOS == "windows" {
		text = strings.ReplaceAll(text, `\`, `\\`) // there it separates folders
	}
	return shellquote.Split(text)
}

// command reads the command, and finds the program as its process would.
func command(t *table, spec supervise.Spec) (path string, args []string) {
	args, err := words(t.required("command", t.text))
	if t.fail("command", err); len(args) == 0 {
		return "", nil
	}
	folders := []string{spec.Dir, "."}
	if !strings.ContainsAny(args[0], `/\`) {
		for _, pair := range append(os.Environ(), spec.Env...) {
			if name, list, _ := strings.Cut(pair, "="); strings.EqualFold(name, "PATH") {
				folders = filepath.SplitList(list)
			}
		}
	}
	cause := errors.New("it is in no folder of PATH")
	for _, folder := range slices.Backward(folders) { // so that the first one wins
		if found, err := exec.LookPath(absolute(folder, args[0])); err == nil {
			path = found
		} else if strings.ContainsAny(args[0], `/\`) {
			cause = errors.Unwrap(err)
		}
	}
	if path == "" {
		t.fail("command", fmt.Errorf("the program %.80q cannot be run: %w", args[0], cause))
	}
	return path, args
}

func home() string {
	self, err := user.Current()
	if err != nil {
		return os.Getenv("HOME")
	}
	return self.HomeDir
}

// lookUpUser returns nil if the section names none.
func lookUpUser(t *table) *user.User {
	name := t.text("user")
	if name == "" {
		return nil
	}
	u, err := user.Lookup(name)
	if err != nil {
		u, err = user.LookupId(name)
	}
	if err != nil {
		t.fail("user", fmt.Errorf("there is no user %.40q", name))
		return nil
	}
	if self := os.Geteuid(); self != 0 && u.Uid != strconv.Itoa(self) {
		t.fail("user", fmt.Errorf("only root can run a program as %q, and not on Windows", name))
	}
	return u
}

// account returns the IDs to run with, and the variables that go with them.
func account(t *table, u *user.User) (*supervise.User, []string) {
	if u == nil {
		return nil, nil
	}
	id := func(text string) uint32 { n, _ := strconv.ParseUint(text, 10, 32); return uint32(n) }
	account := &supervise.User{UID: id(u.Uid), GID: id(u.Gid)}
	groups, err := u.GroupIds()
	t.fail("user", err)
	for _, group := range groups {
		account.Groups = append(account.Groups, id(group))
	}
	return account, []string{"HOME=" + u.HomeDir, "USER=" + u.Username, "LOGNAME=" + u.Username}
}
