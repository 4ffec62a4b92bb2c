package parse

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var wordStart = regexp.MustCompile(`(^|[/_-])[a-z]`)

// Zone reads the name of a time zone, such as "Asia/Shanghai", "UTC" or "local", in any usual case.
func Zone(name string) (*time.Location, error) {
	name = strings.ReplaceAll(strings.TrimSpace(name), " ", "_")
	for _, spelling := range []string{name, wordStart.ReplaceAllStringFunc(strings.ToLower(name), strings.ToUpper), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf(`there is no time zone %.40q; write one like "Asia/Shanghai", "Europe/Berlin" or "UTC"`, name)
}
