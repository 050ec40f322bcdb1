package model

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
)

// An event is one message from the tracer. Its Type says which fields it has:
//
//	site         Site, Place: names a place that later events refer to
//	op           Name, Phase, Site, New, Kind, Copies, Scratch, Reduces, BLAS, Conv, Sizes: an operator ran
//	caught       what an op becomes if out-of-memory was raised for it
//	allocator    Variables: the environment at the first use of the GPU
//	cublas       Text: CUBLAS_WORKSPACE_CONFIG, whenever it has changed
//	fraction     Fraction: set_per_process_memory_fraction
//	early        Name: the line of a periodic test that was made true before its time
//	partial      Name: the line of a loop over data that was ended for time
//	free         IDs: storages were freed
//	kind         Kind, IDs: what storages are for, from their allocation on
//	saved        what forward has left alive is now held for backward
//	turn         Loop, Optimizer: a loop came round
//	start        the inputs are made; the target, whose shape comes later, belongs here
//	block        Name: a module with modules inside was called
//	loader       Batch: a DataLoader was made
//	switch       Name, Text, Place: a module has one of Switches, as the method Text; Place's class is its model's
//	guard        convcliff.guard() is on
//	file         Name: a file would have been written or removed
//	unconfined   the system cannot stop compiled code from writing files
//	unseen       Name, Reason, Text, Site
//	warning      Text
//	reset_peak, empty_cache
//	layout?      Conv: asks for the results' layout
//	keep?        Files: asks for downloads to be kept, and which were
//	memory?      asks for the allocator's figures
//	fits?        asks for the last operator's out-of-memory message, or ""
//	end          Stopped, Coverage, Error: the set-up or a trace is over
//	exit         Text: how the trace's process ended
type event struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Phase string `json:"phase"`
	Site  int    `json:"site"`
	Place *place `json:"place"`

	New  []storage `json:"new"`
	IDs  []int     `json:"ids"`
	Kind Kind      `json:"kind"`
	// Copies are allocated before the results and Scratch after them. Both last as long as the operator.
	Copies  []int64      `json:"copies"`
	Scratch []int64      `json:"scratch"`
	Reduces *[4]int64    `json:"reduces"` // the arguments of Ledger.Reduce
	BLAS    *product     `json:"blas"`
	Conv    *convolution `json:"conv"`
	Sizes   *sizes       `json:"sizes"`
	failure *torch.Failure

	Variables map[string]string `json:"variables"`
	Fraction  float64           `json:"fraction"`

	Loop      int   `json:"loop"`
	Optimizer bool  `json:"optimizer"`
	Batch     int64 `json:"batch"`

	Files []download `json:"files"`

	Reason   string   `json:"reason"`
	Text     string   `json:"text"`
	Stopped  string   `json:"stopped"`
	Coverage Coverage `json:"coverage"`
	Error    *failure `json:"error"`
}

// The phases of a step. Recompute is the forward pass that a checkpoint repeats during backward.
const (
	forward   = "forward"
	backward  = "backward"
	recompute = "recompute"
)

// A product is a multiplication of matrices.
type product struct {
	FusesBias bool `json:"fuses_bias"` // it adds a row of biases in a form that cuBLASLt takes
	OneRow    bool `json:"one_row"`    // its result has a single row
}

// sizes are those of an operator's forward pass.
type sizes struct {
	Input        conv.Shape `json:"input"`
	Output       conv.Shape `json:"output"`
	ChannelsLast bool       `json:"channels_last"`
}

type storage struct {
	ID    int   `json:"id"`
	Bytes int64 `json:"bytes"`
}

// A place is where in the traced code something happened. In backward it is that of the forward operator.
type place struct {
	Module string `json:"module"` // its dotted name
	Class  string `json:"class"`  // "" outside any module
	Line   string `json:"line"`   // "file.py:12", the innermost outside PyTorch
	Caller string `json:"caller"` // the innermost outside installed packages, if there is one
}

// A failure is why the tracer gave up: a sentence, or the traced code's traceback.
type failure struct {
	Text        string `json:"text"`
	Traceback   string `json:"traceback"`
	Untraceable bool   `json:"untraceable"`
}

// A trace is the record of one run.
type trace struct {
	events   []event
	places   map[int]place
	stopped  string // how the run was cut short, or ""
	coverage Coverage
	// What the code was told that depends on the target.
	layouts  []layoutAnswer
	mayCatch bool // it ran an operator where it may catch out-of-memory
}

// ofType returns the trace's events of one type, in order.
func (t *trace) ofType(name string) (events []*event) {
	for i := range t.events {
		if t.events[i].Type == name {
			events = append(events, &t.events[i])
		}
	}
	return events
}
