package parse

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

var decimalUnit = regexp.MustCompile(`([kmgt])b?$`)

// Bytes reads a size such as "50MB". As in supervisord and PHP, its units are powers of 1024.
func Bytes(text string) (uint64, error) {
	n, err := humanize.ParseBytes(decimalUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "${1}ib"))
	if err != nil || n > 1<<60 {
		return 0, fmt.Errorf("size %.40q cannot be read; write it like 500KB, 50MB or 2GB", text)
	}
	return n, nil
}
