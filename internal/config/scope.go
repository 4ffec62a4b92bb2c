package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// scope is what supervisord's %(name)s expansion knows.
type scope struct {
	*table
	names map[string]any // strings and ints
}

// scoped makes the table expand its values from now on.
func (t *table) scoped() scope {
	here, _ := filepath.Abs(filepath.Dir(t.doc.path))
	host, _ := os.Hostname() // only a label
	s := scope{t, map[string]any{"here": here, "host_node_name": host}}
	s.addEnv(os.Environ())
	t.through = s.fill
	return s
}

func (s scope) addEnv(env []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		s.names["ENV_"+name] = value
	}
}

var expansion = regexp.MustCompile(`%%|%\((?:([\w.-]+)\)([-0]?\d{0,2})([a-z]?))?`)

// fill leaves a % alone that starts no expansion.
func (s scope) fill(key, text string) string {
	return expansion.ReplaceAllStringFunc(text, func(match string) string {
		parts := expansion.FindStringSubmatch(match)
		value, known := s.names[parts[1]]
		_, number := value.(int)
		switch {
		case match == "%%":
			return "%"
		case match == "%(":
			s.fail(key, errors.New("a %( is not followed by a name and a ); write %% for a plain %"))
		case !known && strings.HasPrefix(parts[1], "ENV_"):
			s.fail(key, fmt.Errorf("%.60s: the environment variable %s is not set", match, parts[1][4:]))
		case !known:
			own := slices.DeleteFunc(slices.Sorted(maps.Keys(s.names)), func(name string) bool { return strings.HasPrefix(name, "ENV_") })
			s.fail(key, fmt.Errorf("%.60s: there is no such name%s", match, nearest(parts[1], own)))
		case parts[3] == "s":
			return fmt.Sprintf("%"+strings.TrimLeft(parts[2], "0")+"v", value)
		case parts[3] == "d" && number:
			return fmt.Sprintf("%"+parts[2]+"d", value)
		default:
			s.fail(key, fmt.Errorf("%.60s: end it with s, or with d for a number, like %%(process_num)02d", match))
		}
		return ""
	})
}

var envPair = regexp.MustCompile(`^\s*([^\s=,]+)\s*=\s*("[^"]*"|'[^']*'|[^,"']*?)\s*(,|$)`)

// environment reads A="x",B=y, or a TOML table. Its errors repeat no value.
func environment(t *table) (env []string) {
	if value, _ := t.value("environment"); value != nil {
		if pairs, ok := value.(map[string]any); ok {
			for _, name := range slices.Sorted(maps.Keys(pairs)) {
				env = append(env, name+"="+t.fill("environment", fmt.Sprint(pairs[name])))
			}
			return env
		}
	}
	for rest := t.text("environment"); strings.TrimSpace(rest) != ""; {
		parts := envPair.FindStringSubmatch(rest)
		if parts == nil {
			t.fail("environment", errors.New(`it cannot be read; write it like A="one",B="two"`))
			break
		}
		env, rest = append(env, parts[1]+"="+strings.Trim(parts[2], `"'`)), rest[len(parts[0]):]
	}
	return env
}
