package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/errand/errand/internal/parse"
)

// document is a file that knows the line of each key, and collects what is wrong with it.
type document struct {
	path   string
	lines  map[string]int // by the parts of a key, joined with NUL
	faults []fault
	ini    bool
}

type fault struct {
	line int
	err  error
}

const maxFile = 4 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(parse.Text(file), maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is past the limit of 4 MiB", path)
	}
	return text, err
}

// readDocument returns a TOML file's top table.
func readDocument(path string) (*table, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, text)
}

func parseDocument(path string, text []byte) (*table, error) {
	top := &table{doc: &document{path: path, lines: map[string]int{}}}
	if err := toml.Unmarshal(text, &top.values); err != nil {
		line, cause := 1, strings.TrimPrefix(err.Error(), "toml: ")
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = bad.Position()
		}
		if !utf8.Valid(text) {
			cause += "; save the file as UTF-8"
		}
		return nil, fmt.Errorf("%s:%d: this is not valid TOML: %s", path, line, cause)
	}
	var parser unstable.Parser
	var header []string
	for parser.Reset(text); parser.NextExpression(); {
		node := parser.Expression()
		key := slices.Clone(header)
		if node.Kind != unstable.KeyValue {
			key = nil
		}
		for part := node.Key(); part.Next(); {
			key = append(key, string(part.Node().Data))
			if name := strings.Join(key, "\x00"); top.doc.lines[name] == 0 {
				top.doc.lines[name] = parser.Shape(part.Node().Raw).Start.Line
			}
		}
		if node.Kind != unstable.KeyValue {
			header = key
		}
	}
	return top, nil
}

// err returns the faults, in the order of their lines.
func (d *document) err() error {
	slices.SortStableFunc(d.faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, f := range d.faults[:min(len(d.faults), 20)] {
		errs = append(errs, fmt.Errorf("%s:%d: %w", d.path, f.line, f.err))
	}
	return errors.Join(errs...)
}

// table reads a table's values by key, in any letter case. The keys that were asked for are the valid ones.
type table struct {
	doc     *document
	path    []string
	values  map[string]any
	asked   []string
	faulty  bool
	line    int                           // of an INI section's header
	through func(key, text string) string // a further expansion, if any
}

func (t *table) name() string { return t.path[len(t.path)-1] }

func sameKey(written, key string) bool {
	return strings.EqualFold(strings.ReplaceAll(written, "-", "_"), key)
}

// written returns key as the file spells it.
func (t *table) written(key string) (string, bool) {
	for _, written := range slices.Sorted(maps.Keys(t.values)) {
		if sameKey(written, key) {
			return written, true
		}
	}
	return key, false
}

// fail notes a fault of a key, or of the table if key is "".
func (t *table) fail(key string, err error) {
	if err == nil {
		return
	}
	path := slices.Clone(t.path)
	t.faulty = true
	if written, found := t.written(key); key != "" || found {
		path = append(path, written)
	}
	line := 0
	for n := len(path); line == 0 && n > 0; n-- {
		line = t.doc.lines[strings.Join(path[:n], "\x00")]
	}
	t.doc.faults = append(t.doc.faults, fault{cmp.Or(line, t.line), fmt.Errorf("%s: %w", strings.Join(path, "."), err)})
}

func (t *table) value(key string) (any, bool) {
	t.asked = append(t.asked, key)
	written, found := t.written(key)
	return t.values[written], found
}

// finish refuses the keys that nobody has asked for, and those that stand twice in different spellings.
func (t *table) finish() {
	for written := range t.values {
		i := slices.IndexFunc(t.asked, func(key string) bool { return sameKey(written, key) })
		if _, nested := t.values[written].(map[string]any); i < 0 && nested && len(t.path) == 2 {
			t.fail(written, fmt.Errorf(`a name with a dot needs quotes, like [%s."%s.%s"]`, t.path[0], t.path[1], written))
		} else if i < 0 {
			t.fail(written, fmt.Errorf("there is no such key%s", nearest(written, t.asked)))
		} else if first, _ := t.written(t.asked[i]); first != written {
			t.fail(t.asked[i], fmt.Errorf("it is also given as %q", written))
		}
	}
}

// nearest ends a message about a wrong name.
func nearest(wrong string, valid []string) string {
	if len(valid) == 0 {
		return ", and the file has none"
	}
	wrong = strings.ToLower(wrong[:min(len(wrong), 100)])
	best := slices.MinFunc(valid, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(wrong, strings.ToLower(a)), levenshtein.ComputeDistance(wrong, strings.ToLower(b)))
	})
	return fmt.Sprintf("; the nearest is %q", best)
}

// sections returns the tables under key, such as each [task.NAME], in the order of their names.
func (t *table) sections(key string) (sections []*table) {
	value, found := t.value(key)
	all, ok := value.(map[string]any)
	if found && !ok {
		t.fail(key, fmt.Errorf("write it as a section with a name, like [%s.NAME]", key))
	}
	written, _ := t.written(key)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		section := &table{doc: t.doc, path: []string{written, name}}
		if section.values, ok = all[name].(map[string]any); ok {
			sections = append(sections, section)
		} else {
			section.fail("", fmt.Errorf("it must be in a section with a name, like [%s.NAME]", key))
		}
	}
	return sections
}

// raw returns a single value as text, or "" if it is not there.
func (t *table) raw(key string) string {
	switch value, _ := t.value(key); value := value.(type) {
	case nil:
	case string, int64, float64, bool:
		return fmt.Sprint(value)
	case []any:
		var parts []string
		for _, part := range value {
			parts = append(parts, fmt.Sprint(part))
		}
		if key == "backoff" || key == "exitcodes" || key == "limits" || key == "hosts" || key == "queue" && t.path[0] == "php" {
			return strings.Join(parts, ",")
		}
		t.fail(key, errors.New("it must be a single value, not a list"))
	default:
		t.fail(key, errors.New("it must be a single value"))
	}
	return ""
}

var variable = regexp.MustCompile(`\$?\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// text is raw with ${NAME} and ${NAME:-default} filled in from the environment. $${ stands for ${.
func (t *table) text(key string) string { return t.fill(key, t.raw(key)) }

func (t *table) fill(key, text string) string {
	if text = t.expand(key, text); t.through != nil {
		text = t.through(key, text)
	}
	return text
}

func (t *table) expand(key, text string) string {
	if t.doc.ini {
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		parts := variable.FindStringSubmatch(match)
		value, set := os.LookupEnv(parts[1])
		switch {
		case strings.HasPrefix(match, "$$"):
			return match[1:]
		case value == "" && parts[2] != "":
			return parts[2][2:]
		case !set:
			t.fail(key, fmt.Errorf("the environment variable %s is not set", parts[1]))
		case t.through != nil:
			return strings.ReplaceAll(value, "%", "%%") // so that it is not expanded again
		}
		return value
	})
}

// required fails if read finds nothing.
func (t *table) required(key string, read func(string) string) string {
	before := len(t.doc.faults)
	text := read(key)
	if strings.TrimSpace(text) == "" && len(t.doc.faults) == before {
		t.fail("", fmt.Errorf("%q is missing", key))
	}
	return text
}

// parsed reads a value with a function, or gives fallback if it is not there or is bad.
func parsed[T any](t *table, key string, fallback T, read func(string) (T, error)) T {
	text := t.text(key)
	if text == "" {
		return fallback
	}
	value, err := read(text)
	if t.fail(key, err); err != nil {
		return fallback
	}
	return value
}

func (t *table) duration(key string, fallback time.Duration) time.Duration {
	return parsed(t, key, fallback, parse.Duration)
}

func (t *table) number(key string, fallback, lowest, highest int) int {
	return parsed(t, key, fallback, between(lowest, highest))
}

func between(lowest, highest int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < lowest || n > highest {
			return 0, fmt.Errorf("%.30q is not a whole number from %d to %d", text, lowest, highest)
		}
		return n, nil
	}
}

func readBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.30q is neither true nor false", text)
}

func (t *table) boolean(key string, fallback bool) bool { return parsed(t, key, fallback, readBool) }

// choice returns one of the words; the first is the default.
func (t *table) choice(key string, words ...string) string {
	return parsed(t, key, words[0], func(text string) (string, error) {
		if word := strings.ToLower(strings.TrimSpace(text)); slices.Contains(words, word) {
			return word, nil
		}
		return "", fmt.Errorf("%.30q is none of %s%s", text, strings.Join(words, ", "), nearest(text, words))
	})
}
