package parse

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	rateForm = regexp.MustCompile(`^(\d{1,3}(?:[,_]\d{3})+|\d+)\s*(?:/|\bper\b)\s*(\S.*)$`)
	periods  = map[string]string{"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d"}
	lastWord = regexp.MustCompile(`[a-zA-Z]{2,}$`)
)

// Rate reads how many there may be in which time, such as "10/s", "1000/hour" or "5/30s".
func Rate(text string) (n int, per time.Duration, err error) {
	parts := rateForm.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, 0, fmt.Errorf("rate %.40q cannot be read; write a whole number above 0 and a time, like 10/s, 1000/h or 5/30s", text)
	}
	period := lastWord.ReplaceAllStringFunc(parts[2], func(word string) string {
		if unit, ok := periods[strings.TrimSuffix(strings.ToLower(word), "s")]; ok {
			return unit
		}
		return word
	})
	if !strings.ContainsAny(period[:1], "0123456789.-") {
		period = "1" + period
	}
	n, _ = strconv.Atoi(strings.NewReplacer(",", "", "_", "").Replace(parts[1])) // one that is too large is refused below
	switch per, err = Duration(period); {
	case err != nil:
		return 0, 0, fmt.Errorf("rate %.40q: %w", text, err)
	case n < 1 || n > 1e9:
		return 0, 0, fmt.Errorf("rate %.40q: the number must be from 1 to 1,000,000,000", text)
	case per < time.Millisecond || per > 366*24*time.Hour:
		return 0, 0, fmt.Errorf("rate %.40q: the time must be from 1ms to 366d", text)
	}
	return n, per, nil
}

// FormatRate writes what [Rate] reads.
func FormatRate(n int, per time.Duration) string {
	unit, plain := map[time.Duration]string{time.Second: "s", time.Minute: "m", time.Hour: "h", 24 * time.Hour: "d"}[per]
	if !plain {
		unit = per.String()
	}
	return fmt.Sprint(n, "/", unit)
}
