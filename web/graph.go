package web

import (
	"fmt"

	"github.com/mattn/go-runewidth"

	"github.com/errand/errand"
)

// graph is a workflow drawn from left to right. Each step stands one column after the last that it needs.
type graph struct {
	Width, Height int
	Nodes         []node
	Edges         []string
}

type node struct {
	errand.StepStatus
	X, Y  int
	Label string
}

const (
	maxNodes              = 80
	nodeWidth, nodeHeight = 176, 52
	columnStep, rowStep   = 224, 68
)

// newGraph returns nil for a workflow that is too large to take in.
func newGraph(steps []errand.StepStatus) *graph {
	if len(steps) > maxNodes {
		return nil
	}
	columns := map[string]int{}
	for range steps { // there is no cycle, so this many passes settle all columns
		for _, step := range steps {
			for _, need := range step.Needs {
				columns[step.Name] = max(columns[step.Name], columns[need]+1)
			}
		}
	}
	heights, tallest := map[int]int{}, 0
	for _, step := range steps {
		heights[columns[step.Name]]++
		tallest = max(tallest, heights[columns[step.Name]])
	}
	g, filled, places := &graph{Width: len(heights)*columnStep - columnStep + nodeWidth + 2, Height: tallest*rowStep - rowStep + nodeHeight + 2}, map[int]int{}, map[string]node{}
	for _, step := range steps {
		column := columns[step.Name]
		n := node{step, 1 + column*columnStep, 1 + filled[column]*rowStep + (tallest-heights[column])*rowStep/2, runewidth.Truncate(step.Name, 20, "…")}
		g.Nodes, places[step.Name] = append(g.Nodes, n), n
		filled[column]++
	}
	const gap = columnStep - nodeWidth // an edge keeps its height until the last one
	for _, to := range g.Nodes {
		for _, need := range to.Needs {
			x, y := places[need].X+nodeWidth, places[need].Y+nodeHeight/2
			g.Edges = append(g.Edges, fmt.Sprintf("M%d %dH%dC%d %[2]d %[4]d %d %d %[5]d", x, y, to.X-gap, to.X-gap/2, to.Y+nodeHeight/2, to.X))
		}
	}
	return g
}
