package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

type cell struct{ figure, contender string }

// report holds the rounds of each figure and contender.
type report map[cell][]float64

func (r report) add(w workload, c contender, figures []float64) {
	for i, figure := range w.figures {
		r[cell{figure, c.name}] = append(r[cell{figure, c.name}], figures[i])
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// round3 keeps three digits, which is more than the spread allows.
func round3(v float64) string {
	scale := math.Pow(10, 2-math.Floor(math.Log10(math.Abs(v))))
	if v = math.Round(v*scale) / scale; v >= 100 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return fmt.Sprintf("%.3g", v)
}

// print writes one table: the median and spread of each cell, and Errand's lead over the best peer.
func (r report) print(out io.Writer, e engine) {
	header := []string{e.name}
	for _, c := range e.contenders {
		header = append(header, c.name)
	}
	rows := [][]string{append(header, "Errand's lead"), slices.Repeat([]string{"---"}, len(header)+1)}
	for _, w := range workloads {
		for _, figure := range w.figures {
			if row := r.row(e, w, figure); row != nil {
				rows = append(rows, row)
			}
		}
	}
	for _, row := range rows {
		_, _ = fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
	_, _ = fmt.Fprintln(out)
}

func (r report) row(e engine, w workload, figure string) []string {
	row, measured := []string{figure + " (jobs/s)"}, false
	if w.latency {
		row[0] = figure + " (ms)"
	} else if strings.HasSuffix(figure, ")") { // it has its own unit
		row[0] = figure
	}
	var ours, best float64 // as speeds, so that more is better
	for _, c := range e.contenders {
		values := r[cell{figure, c.name}]
		if len(values) == 0 {
			row = append(row, "")
			continue
		}
		measured = true
		speed := median(values)
		row = append(row, fmt.Sprintf("%s ±%.0f%%", round3(speed), 50*(slices.Max(values)-slices.Min(values))/math.Abs(speed)))
		if w.latency {
			speed = 1 / math.Abs(speed) // early is no better than late
		}
		if c.name == errandName {
			ours = speed
		} else {
			best = max(best, speed)
		}
	}
	switch {
	case !measured:
		return nil
	case ours == 0 || best == 0:
		return append(row, "")
	}
	return append(row, fmt.Sprintf("**%.2fx**", ours/best))
}
