// Package picture holds what plots needs to draw a model's memory. It stands
// between the two, so that plots neither imports the tracer and cuDNN, nor has
// to export a function that only this module could call.
package picture

// Save writes a picture to path: its chart for .svg or .png, and all of it for
// .html. Package plots sets it, so the caller imports that too.
var Save func(path string, p *Picture) error

// A Picture is a model's report, ready to be drawn. Sizes are in bytes.
type Picture struct {
	Title, Subtitle string
	Caption         []string // paragraphs

	// Kinds names the bands of the stack, from the bottom. Each keeps its colour by its place.
	Kinds []string
	// Points holds the bytes of each kind just after each allocation.
	Points [][]int64
	// Owners holds, for each point, the row of Layers that made the allocation, or -1.
	Owners []int
	Spans  []Span
	Marks  []Mark
	// Limit is the most that can be allocated.
	Limit     int64
	LimitText string

	Findings []Finding
	Layers   []Layer
}

// A Span is a run of points in one phase of one step.
type Span struct {
	From, To int // To is the first point after it
	Step     int // from 1
	Phase    string
}

// A Mark is a point with a numbered note.
type Mark struct {
	Point          int
	Alarm          bool
	Headline, Text string
}

// A Finding is a few words in bold, and more after them.
type Finding struct{ Lead, Text string }

// A Layer is a row of the table. Its texts may be empty.
type Layer struct {
	Name, What, Input, Where, Algorithm, Cliff, Explain string
	Output, Held, AtPeak                                int64
	Workspace                                           *int64
}
