package report

import (
	"slices"

	"github.com/convcliff/convcliff/results"
)

// An Unseen is something that the trace cannot show, or shows only roughly.
type Unseen struct {
	Name   string       `json:"name"`
	Reason string       `json:"reason"`
	Text   string       `json:"text"`  // what was done about it
	Where  results.Text `json:"where"` // where it was first met
}

// The reasons. The tracer also gives "extension", for code that is not PyTorch's.
const (
	UnseenValue       = "value"       // the code read a tensor's contents
	UnseenShape       = "shape"       // a result's size depends on data
	UnseenScratch     = "scratch"     // a kernel may allocate more than its results
	UnseenApproximate = "approximate" // CUDA would do it another way
	UnseenHandle      = "handle"      // cuDNN could size its memory only on a GPU, and that memory may be large
)

func (u Unseen) String() string {
	if u.Where == "" {
		return u.Name + ": " + u.Text
	}
	return u.Name + " (" + string(u.Where) + "): " + u.Text
}

// NeedsValues reports whether it was a guess at a tensor's contents.
func (u Unseen) NeedsValues() bool { return u.Reason == UnseenValue || u.Reason == UnseenShape }

// HasUnseen reports whether anything is unseen for a reason.
func (r *Report) HasUnseen(reason string) bool {
	return slices.ContainsFunc(r.Unseen, func(u Unseen) bool { return u.Reason == reason })
}
