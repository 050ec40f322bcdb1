package compare

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// largestReport is the most that a report's file may hold. One of 10,000 convolutions has about 20 MiB.
const largestReport = 64 * units.MiB

// A Saved report is the part of `convcliff model --json` that a comparison reads.
type Saved struct {
	Run
	Layers []savedLayer `json:"layers"`
}

// A Run is a report without its layers. Its keys mean what the report's do.
type Run struct {
	Subject   string           `json:"subject"`
	Run       string           `json:"run"`
	Target    results.Target   `json:"target"`
	Env       results.Env      `json:"env"`
	Evidence  results.Evidence `json:"evidence"`
	Fits      *bool            `json:"fits"`
	PeakBytes *int64           `json:"peak_bytes"`
	PeakIs    results.Text     `json:"peak_is"`
	OOM       *failure         `json:"oom"`
	// Unchecked is nil in a report of convcliff 0.1.
	Unchecked []string `json:"unchecked"`
}

// A failure is where a run is out of memory.
type failure struct {
	Module         string `json:"module"`
	Where          string `json:"where"`
	RequestedBytes int64  `json:"requested_bytes"`
}

type savedLayer struct {
	Module string `json:"module"`
	Class  string `json:"class"`
	Where  string `json:"where"`
	Figures
	Rule        *results.Rule  `json:"rule"`
	Steps       []results.Step `json:"steps"`
	Unsupported string         `json:"unsupported"`
}

// Figures are what a layer has in one report. Only a convolution has a Case and the fields after it.
type Figures struct {
	OutputBytes    int64        `json:"output_bytes"`
	HeldBytes      int64        `json:"held_bytes"`
	Case           *conv.Case   `json:"case"`
	Backend        results.Text `json:"backend"`
	Algorithm      results.Text `json:"algorithm"`
	TensorCores    *bool        `json:"tensor_cores"`
	WorkspaceBytes *int64       `json:"workspace_bytes"`
}

// Read reads a file that `convcliff model --json` wrote.
func Read(path string) (*Saved, error) {
	text, err := input.ReadFile(path, largestReport)
	if err != nil {
		return nil, err
	}
	saved := new(Saved)
	err = json.Unmarshal(text, saved)
	if err == nil && saved.Subject != "" && saved.PeakBytes != nil && saved.Layers != nil {
		return saved, saved.check(path)
	}
	if wrong := input.WrongKind(path, input.ModelReport); wrong != nil {
		return nil, wrong
	}
	problem := "it lacks the subject, the peak or the layers"
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		problem = fmt.Sprintf("its %s cannot be a %s", mismatch.Field, mismatch.Value)
	} else if err != nil {
		problem = "it is cut short, or has other text in it"
	}
	return nil, usererr.Errorf("%s is no whole report: %s; save one with `convcliff model --json ... > FILE`", path, problem)
}

func (s *Saved) check(path string) error {
	if *s.PeakBytes < 0 {
		return usererr.Errorf("%s: peak_bytes cannot be %d", path, *s.PeakBytes)
	}
	for _, l := range s.Layers {
		if l.Case == nil {
			continue
		}
		if err := l.Case.Validate(); err != nil {
			return usererr.Errorf("%s: the layer %s: %w", path, phrase.Clip(l.name()), err)
		}
	}
	return nil
}

func (l *savedLayer) name() string { return cmp.Or(l.Module, l.Class, l.Where, "-") }

func (r *Run) status() results.Status {
	switch {
	case r.OOM != nil:
		return results.OOM
	case r.Fits != nil && !*r.Fits:
		return results.Unsupported
	}
	return results.OK
}

// doubts lists why the run's figures may not be its target's own.
func (r *Run) doubts() []string {
	doubts := append([]string{}, r.Unchecked...)
	if r.Unchecked == nil {
		doubts = append(doubts, "it is from convcliff 0.1, which did not say what it could not check; trace it again")
	}
	if r.Fits == nil && len(doubts) == 0 {
		doubts = append(doubts, "whether it fits is unknown")
	}
	return doubts
}

// anyCase lets two records pair, whatever they stand for.
var anyCase = conv.New(1, 1, conv.Shape{1}, conv.Shape{1})

// record stands for the whole run in a comparison of records.
func (r *Run) record() results.Record {
	return results.Record{
		Case: anyCase, Target: r.Target, Env: r.Env, Evidence: r.Evidence,
		Status: r.status(), PeakBytes: r.PeakBytes, PeakIs: r.PeakIs,
	}
}

// recordOf stands for one of the run's convolutions in a comparison of records.
func (r *Run) recordOf(l *savedLayer) results.Record {
	record := results.Record{
		Case: anyCase, Target: r.Target, Env: r.Env, Evidence: r.Evidence, Status: results.OK,
		Backend: l.Backend, Rule: l.Rule, Algorithm: l.Algorithm, TensorCores: l.TensorCores,
		WorkspaceBytes: l.WorkspaceBytes, Steps: l.Steps,
	}
	if l.Unsupported != "" {
		record.Status, record.Reason = results.Unsupported, l.Unsupported
	}
	return record
}
