package trace

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/torch"
)

// A Type says what an event tells, and so which of its fields are set.
type Type string

// The events that a trace holds, each with its fields.
const (
	Op         Type = "op"          // Name, Phase, Site, New, Kind, Copies, Scratch, Reduces, BLAS, Conv, Sizes
	Caught     Type = "caught"      // Failure: what an Op becomes if out-of-memory was raised for it
	Free       Type = "free"        // IDs: storages were freed
	Purpose    Type = "kind"        // Kind, IDs: what storages are for, from their allocation on
	Saved      Type = "saved"       // what forward has left alive is now held for backward
	Allocator  Type = "allocator"   // Variables, Text: the environment at the first use of the GPU, and which GPU
	CuBLAS     Type = "cublas"      // Text: CUBLAS_WORKSPACE_CONFIG, whenever it has changed
	Fraction   Type = "fraction"    // Fraction: set_per_process_memory_fraction
	ResetPeak  Type = "reset_peak"  // torch.cuda.reset_peak_memory_stats
	EmptyCache Type = "empty_cache" // torch.cuda.empty_cache
	Turn       Type = "turn"        // Loop, Optimizer: a step was taken, or a batch or a model's call began
	Lap        Type = "lap"         // Loop: a turn of one run of a sampled loop has ended
	Skip       Type = "skip"        // Loop, Like: turns that would have kept memory were skipped
	Left       Type = "left"        // Loop: that run is over
	Batch      Type = "batch"       // Loop: the DataLoader with that id gave a batch; 0 for a last, short one
	Doubt      Type = "doubt"       // Reason, Text, Loop, Margin: something that was skipped or guessed may do harm
	Start      Type = "start"       // the inputs are made; the target, whose shape comes later, belongs here
	Block      Type = "block"       // Name: a module with modules inside was called
	Loader     Type = "loader"      // Batch: a DataLoader was made
	Switch     Type = "switch"      // Name, Text, Place: a module has one of Switches, as the method Text
	Guard      Type = "guard"       // convcliff.guard() is on
	ByRelease  Type = "by_release"  // attention's back end would differ under another PyTorch or cuDNN
	File       Type = "file"        // Name: a change to a file went to Python's mirror
	Unseen     Type = "unseen"      // Name, Reason, Text, Site: something that is not counted exactly
	Warning    Type = "warning"     // Text
)

// The events that a Session handles by itself. Those that end in "?" wait for an answer.
const (
	site       Type = "site"    // Site, Place: names a place that later events refer to
	askLayout  Type = "layout?" // Conv: the layout of the results
	askToKeep  Type = "keep?"   // Files: which of these downloads were kept
	askMemory  Type = "memory?" // the allocator's figures
	askFailure Type = "fits?"   // the last operator's out-of-memory message, or ""; and the usable bytes
	started    Type = "started" // Child, Text: a process was started, at a line
	forked     Type = "forked"  // Parent: the sender goes on with that process's sites
	named      Type = "named"   // Name: the sender's script, if it has one
	reaped     Type = "reaped"  // Child: it has ended, and its parent knows
	ended      Type = "end"     // Stopped, Account, Error: the set-up or a trace is over
	exited     Type = "exit"    // Text: how the trace's process ended
)

// An Event is one message from Python.
type Event struct {
	Type  Type   `json:"type"`
	Name  string `json:"name"`
	Phase string `json:"phase"`
	Site  int    `json:"site"`
	Place *Place `json:"place"`

	New  []Storage   `json:"new"`
	IDs  []int       `json:"ids"`
	Kind report.Kind `json:"kind"`
	// Copies are allocated before the results and Scratch after them. Both last as long as the operator.
	Copies  []int64        `json:"copies"`
	Scratch []int64        `json:"scratch"`
	Reduces *[4]int64      `json:"reduces"` // the arguments of Ledger.Reduce
	BLAS    *Product       `json:"blas"`
	Conv    *Convolution   `json:"conv"`
	Sizes   *Sizes         `json:"sizes"`
	Failure *torch.Failure `json:"-"`

	Variables map[string]string `json:"variables"`
	Fraction  float64           `json:"fraction"`

	Loop      int    `json:"loop"`
	Optimizer bool   `json:"optimizer"`
	Batch     int64  `json:"batch"`
	Like      []Kept `json:"like"`
	// Margin is for a Doubt about a Loop's batches. It is none if the card holds so many times what varies among them.
	Margin int64 `json:"margin"`

	// Process is the sender's id, or 0 for the first. Order counts the events of all a run's processes, from 1.
	Process int `json:"process"`
	Child   int `json:"child"`
	Parent  int `json:"parent"`
	Order   int `json:"-"`

	Files []download `json:"files"`

	Reason  string   `json:"reason"`
	Text    string   `json:"text"`
	Stopped string   `json:"stopped"`
	Account Account  `json:"account"`
	Error   *failure `json:"error"`
}

// The phases of a step. Recompute is the forward pass that a checkpoint repeats during backward.
const (
	Forward   = "forward"
	Backward  = "backward"
	Recompute = "recompute"
	Optimizer = "optimizer"
)

// Kept stands for the skipped turns of one kind, which keep memory.
type Kept struct {
	// Laps holds, for two turns of that kind, the Lap events between which they ran, counted from 0.
	Laps  [2][2]int `json:"laps"`
	Turns int64     `json:"turns"`
}

// A Product is a multiplication of matrices.
type Product struct {
	FusesBias bool `json:"fuses_bias"` // it adds a row of biases in a form that cuBLASLt takes
	OneRow    bool `json:"one_row"`    // its result has a single row
}

// Sizes are those of an operator's forward pass.
type Sizes struct {
	Input        conv.Shape `json:"input"`
	Output       conv.Shape `json:"output"`
	ChannelsLast bool       `json:"channels_last"`
}

// A Storage is the memory behind one or more tensors.
type Storage struct {
	ID    int   `json:"id"`
	Bytes int64 `json:"bytes"`
}

// A Place is where in the traced code something happened. In backward it is that of the forward operator.
type Place struct {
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
	Unapplied   bool   `json:"unapplied"` // Text is of a change that this process found no place for
}

// LateTarget is the Kind of a target that was made after the first forward pass.
const LateTarget report.Kind = "target"

// Call returns the operator with its sizes, for PyTorch's limits. The event must have Sizes.
func (e *Event) Call() torch.Call {
	return torch.Call{Kernel: e.Name, Input: e.Sizes.Input, Output: e.Sizes.Output, ChannelsLast: e.Sizes.ChannelsLast}
}
