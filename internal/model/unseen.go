package model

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
	unseenValue       = "value"       // the code read a tensor's contents
	unseenShape       = "shape"       // a result's size depends on data
	unseenScratch     = "scratch"     // a kernel may allocate more than its results
	unseenApproximate = "approximate" // CUDA would do it another way
)

func (u Unseen) String() string {
	if u.Where == "" {
		return u.Name + ": " + u.Text
	}
	return u.Name + " (" + string(u.Where) + "): " + u.Text
}

func unseenIn(t *trace) []Unseen {
	list := []Unseen{}
	for _, e := range t.ofType("unseen") {
		u := Unseen{Name: e.Name, Reason: e.Reason, Text: e.Text, Where: results.Text(t.places[e.Site].Line)}
		if u.Reason == unseenScratch {
			u.Text = "any scratch memory of its kernel is not counted"
		}
		list = append(list, u)
	}
	return list
}

// unseenConvolutions adds the convolutions that the ledger could not take as they are.
func (r *replayer) unseenConvolutions(t *trace, list []Unseen) []Unseen {
	for _, c := range r.calls {
		if c.err == nil {
			continue
		}
		e := &t.events[c.moment]
		u := Unseen{e.Name, unseenApproximate, "only its results are counted: " + c.err.Error(),
			results.Text(t.places[e.Site].Line)}
		if !slices.ContainsFunc(list, func(other Unseen) bool { return other.Name == u.Name && other.Text == u.Text }) {
			list = append(list, u)
		}
	}
	return list
}
