package parse

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	yearFirst = regexp.MustCompile(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T| +)(\d\d?:\d\d)(:\d\d(?:[.,]\d{1,9})?)? *(Z|UTC|[-+]\d\d:?\d\d)?)?$`)
	yearLast  = regexp.MustCompile(`^\d\d?[-/.]\d\d?[-/.]\d\d`)
)

const timeForms = `write it like "2027-03-04 05:06" (local time) or "2027-03-04T05:06:07+08:00"`

// Time reads RFC 3339, or a date and time in local, with the year first. It refuses whatever could
// mean two moments.
func Time(text string, local *time.Location) (time.Time, error) {
	t, problem := readTime(strings.ToUpper(strings.TrimSpace(text)), local)
	if problem != "" {
		return time.Time{}, fmt.Errorf("time %.60q %s", text, problem)
	}
	return t, nil
}

func readTime(text string, local *time.Location) (t time.Time, problem string) {
	parts := yearFirst.FindStringSubmatch(text)
	switch {
	case parts == nil && yearLast.MatchString(text):
		return t, "is ambiguous, since day and month could be either way round; " + timeForms
	case parts == nil:
		return t, "cannot be read; " + timeForms
	case parts[4] == "":
		return t, "has no time of day; " + timeForms
	}
	seconds, zone := parts[5], strings.NewReplacer(":", "", "UTC", "Z").Replace(parts[6])
	if seconds == "" {
		seconds = ":00"
	}
	layout := "2006-1-2 15:04:05"
	if zone != "" {
		layout += "Z0700"
	}
	t, err := time.Parse(layout, fmt.Sprintf("%s-%s-%s %s%s%s", parts[1], parts[2], parts[3], parts[4], seconds, zone))
	switch {
	case err != nil:
		return t, "does not exist: a part of it is out of range"
	case t.Year() < 1970:
		return t, "is before 1970"
	case zone != "":
		return t, ""
	}
	return inZone(t, local)
}

// inZone finds the moment at which the clocks of zone show what those of UTC show at wall.
func inZone(wall time.Time, zone *time.Location) (t time.Time, problem string) {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		offset := offsetAt(wall.Add(near))
		if moment := wall.Add(-offset); offsetAt(moment) == offset {
			if !t.IsZero() && !t.Equal(moment) {
				return t, "is ambiguous, since the clocks go back and it comes twice; add the offset, like +01:00"
			}
			t = moment.In(zone)
		}
	}
	if t.IsZero() {
		return t, "does not exist, since the clocks go forward past it"
	}
	return t, ""
}
