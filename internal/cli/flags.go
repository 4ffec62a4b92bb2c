package cli

import (
	"strings"
	"time"

	"github.com/errand/errand/internal/parse"
)

// parsed is a flag that is read by a function of package parse.
type parsed[T any] struct {
	value T
	text  string
	read  func(string) (T, error)
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return "value" }

func (p *parsed[T]) Set(text string) (err error) {
	p.text = text
	p.value, err = p.read(text)
	return err
}

func durationFlag(d time.Duration) *parsed[time.Duration] {
	flag := &parsed[time.Duration]{value: d, read: parse.Duration}
	if d > 0 {
		flag.text = strings.Replace(d.String(), "h0m0s", "h", 1)
	}
	return flag
}
