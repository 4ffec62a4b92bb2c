package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"

	"github.com/errand/errand/internal/parse"
)

// Times returns the first tick after a moment, or the zero time if there is none.
type Times func(after time.Time) time.Time

var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.Descriptor | cron.DomL | cron.DowNth | cron.DowLast | cron.DowOrDom).WithMaxSearchYears(30)

// Parse reads a cron expression with optional seconds, a word such as @daily, or "@every DURATION".
func Parse(spec string, zone *time.Location) (Times, error) {
	times, err := read(strings.Join(strings.Fields(spec), " "), zone)
	if err == nil && times(time.Now()).IsZero() {
		err = errors.New("no date matches it")
	}
	if err != nil {
		return nil, fmt.Errorf(`schedule %.60q: %w; write it like "0 3 * * *" (minute, hour, day, month, weekday), "@daily" or "@every 10m"`, spec, err)
	}
	return times, nil
}

func read(spec string, zone *time.Location) (Times, error) {
	if strings.HasPrefix(spec, "@") {
		spec = strings.ToLower(spec[:min(len(spec), len("@every"))]) + spec[min(len(spec), len("@every")):]
		if text, ok := strings.CutPrefix(spec, "@every"); ok {
			return every(text)
		}
		spec = strings.ToLower(spec)
	}
	if strings.Contains(spec, "=") {
		return nil, errors.New("the zone is a setting of its own")
	}
	parsed, err := parser.Parse("TZ=UTC " + spec)
	fields, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, cmp.Or(err, errors.New("it names no times"))
	}
	const allHours = 1<<24 - 1
	if fields.Hour&allHours == allHours {
		return byElapsedTime(fields, zone), nil
	}
	return byWallClock(fields, zone), nil
}

// every ticks on multiples of the interval, so that all workers agree and a restart changes nothing.
func every(text string) (Times, error) {
	interval, err := parse.Duration(strings.TrimSpace(text))
	if err == nil && interval < 10*time.Millisecond {
		err = errors.New("the interval is under 10ms")
	}
	step := interval.Milliseconds()
	return func(after time.Time) time.Time { return time.UnixMilli((after.UnixMilli()/step + 1) * step) }, err
}

// wall returns the time in UTC that reads as t does at the given offset.
func wall(t time.Time, offset int) time.Time { return t.UTC().Add(time.Duration(offset) * time.Second) }

// byElapsedTime is for schedules that run in every hour. They keep their pace when the clocks change.
func byElapsedTime(fields cron.Schedule, zone *time.Location) Times {
	return func(after time.Time) time.Time {
		for within := after.In(zone); ; after = within.Add(-time.Nanosecond) {
			_, offset := within.Zone()
			next := fields.Next(wall(after, offset))
			if _, within = within.ZoneBounds(); next.IsZero() {
				return next
			} else if next = wall(next, -offset); within.IsZero() || next.Before(within) {
				return next
			}
		}
	}
}

// byWallClock gives each matching time of day one tick: the first if it comes twice, and the end of
// the gap if the clocks skip it.
func byWallClock(fields cron.Schedule, zone *time.Location) Times {
	return func(after time.Time) time.Time {
		_, offset := after.In(zone).Zone()
		for next := fields.Next(wall(after, offset)); !next.IsZero(); next = fields.Next(next) {
			if moment := firstMoment(next, zone); moment.After(after) {
				return moment
			}
		}
		return time.Time{}
	}
}

// firstMoment is when the clocks of zone first show a time, or a later one.
func firstMoment(shown time.Time, zone *time.Location) time.Time {
	for within := shown.Add(-24 * time.Hour).In(zone); ; {
		_, offset := within.Zone()
		start, end := within.ZoneBounds()
		switch moment := wall(shown, -offset); {
		case moment.Before(start):
			return start
		case end.IsZero() || moment.Before(end):
			return moment
		}
		within = end
	}
}
