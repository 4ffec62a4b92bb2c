package web

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/errand/errand"
)

// chart is one line, drawn in a box of 300 by 80.
type chart struct {
	Title, Kind string
	Now, Peak   string
	Line, Area  string
}

func (l language) charts(samples []errand.Sample, span time.Duration) []chart {
	perMinute := func(count func(errand.Sample) int64) func(a, b errand.Sample) float64 {
		return func(a, b errand.Sample) float64 {
			return 60 * float64(max(count(b)-count(a), 0)) / float64(max(b.At-a.At, 1))
		}
	}
	rate := func(n float64) string { return l.say("%s / min", amount(n)) }
	return []chart{
		draw(l.say("Throughput"), "good", samples, span, perMinute(func(s errand.Sample) int64 { return s.Done }), rate),
		draw(l.say("Failures"), "bad", samples, span, perMinute(func(s errand.Sample) int64 { return s.Errors }), rate),
		draw(l.say("Backlog"), "busy", samples, span, func(_, s errand.Sample) float64 { return float64(s.Ready) }, amount),
		draw(l.say("Waiting time"), "warn", samples, span, func(_, s errand.Sample) float64 { return float64(s.Waited) },
			func(millis float64) string { return l.duration(time.Duration(millis) * time.Millisecond) }),
	}
}

func amount(n float64) string {
	if n > 0 && n < 10 && n != math.Trunc(n) {
		return fmt.Sprintf("%.1f", n)
	}
	return thousands(int(math.Round(n)))
}

// draw gives the time between two samples the value that follows from them. The last one is at the right edge.
func draw(title, kind string, samples []errand.Sample, span time.Duration, value func(before, s errand.Sample) float64, format func(float64) string) chart {
	var now, peak float64
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = value(samples[max(i-1, 0)], s)
		now, peak = values[i], max(peak, values[i])
	}
	c := chart{Title: title, Kind: kind, Now: format(now), Peak: format(peak)}
	if len(samples) < 2 {
		return c
	}
	values[0] = values[1]
	var points []string
	x := func(i int) float64 {
		return max(300-300*float64(samples[len(samples)-1].At-samples[i].At)/span.Seconds(), 0)
	}
	for i := range samples {
		points = append(points, fmt.Sprintf("%.1f,%.1f", x(i), 79-74*values[i]/max(peak, 1)))
	}
	c.Line = strings.Join(points, " ")
	c.Area = fmt.Sprintf("%.1f,80 %s 300,80", x(0), c.Line)
	return c
}
