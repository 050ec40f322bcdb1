package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// largestReport is the most that a report's file may hold. One of 10,000 convolutions has about 20 MiB.
const largestReport = 64 * units.MiB

// Read reads a file that `convcliff model --json` wrote.
func Read(path string) (*Report, error) {
	text, err := input.ReadFile(path, largestReport)
	if err != nil {
		return nil, err
	}
	saved := new(Report)
	err = json.Unmarshal(text, saved)
	if err == nil && saved.Subject != "" && saved.PeakIs != "" && saved.Layers != nil &&
		!slices.Contains(saved.Layers, nil) {
		// The subject of an older report has its arguments.
		if first, _, _ := strings.Cut(saved.Subject, " "); strings.Contains(first, ":") {
			private.Expression(saved.Subject)
		} else {
			private.Command(saved.Subject)
		}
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

func (s *Report) check(path string) error {
	if s.PeakBytes < 0 {
		return usererr.Errorf("%s: peak_bytes cannot be %d", path, s.PeakBytes)
	}
	for _, l := range s.Convolutions() {
		if err := l.Case.Validate(); err != nil {
			return usererr.Errorf("%s: the layer %s: %w", path, phrase.Clip(l.Name()), err)
		}
	}
	return nil
}
