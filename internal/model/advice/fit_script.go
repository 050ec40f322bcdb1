package advice

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/usererr"
)

// An Argument is a number in a script's command line, which stands there as {Name}, and its range.
type Argument struct {
	Name        string
	First, Last int64
}

var argumentForm = regexp.MustCompile(`^\s*([A-Za-z_]\w*)\s*=\s*(\d{1,12})\s*\.\.\s*(\d{1,12})\s*$`)

// ParseArgument reads "N=1..64".
func ParseArgument(text string) (Argument, error) {
	parts := argumentForm.FindStringSubmatch(text)
	if parts == nil {
		return Argument{}, usererr.Errorf("%q is no name with a range; write N=1..64, and {N} among the script's arguments. "+
			"--multiple-of sets a step", phrase.Clip(text))
	}
	a := Argument{Name: parts[1]}
	a.First, _ = strconv.ParseInt(parts[2], 10, 64) // The pattern admits only numbers.
	a.Last, _ = strconv.ParseInt(parts[3], 10, 64)
	if a.First < 1 || a.Last < a.First {
		return a, usererr.Errorf("the range %d..%d must rise from 1 or more", a.First, a.Last)
	}
	return a, nil
}

func (a Argument) placeholder() string { return "{" + a.Name + "}" }

// into returns the script with a value in the argument's place.
func (a Argument) into(script trace.Subject, value conv.Shape) trace.Subject {
	script.Script = slices.Clone(script.Script)
	for i, word := range script.Script {
		script.Script[i] = strings.ReplaceAll(word, a.placeholder(), value.String())
	}
	return script
}

// mostFirstRefusals is how many values a script may refuse before any has run. Batch norm refuses a batch of 1.
const mostFirstRefusals = 2

// FitScript finds the largest value of an argument at which a script fits, among the multiples of multiple,
// which may be empty. open loads the script, once, and begins is told of each value's command line.
// Values at which it fails are passed over.
func FitScript(ctx context.Context, open func(trace.Subject) (model.Runner, error), begins func(trace.Subject),
	script trace.Subject, request trace.Request, a Argument, multiple conv.Shape) (*Fit, error) {
	if !slices.ContainsFunc(script.Script, func(word string) bool { return strings.Contains(word, a.placeholder()) }) {
		return nil, usererr.Errorf("--vary: the script's arguments have no %s; put it where the value goes, "+
			"as in: -- train.py --batch %[1]s", a.placeholder())
	}
	scale, err := search.NewScale(conv.Shape{a.First}, multiple)
	if err != nil {
		return nil, err
	}
	step := scale.At(1)[0]
	along := search.Search{Scale: scale, First: (a.First + step - 1) / step, Last: a.Last / step}
	if along.First > along.Last {
		return nil, usererr.Errorf("--multiple-of: %d..%d has no multiple of %d", a.First, a.Last, step)
	}
	runner, err := open(a.into(script, scale.At(along.First)))
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	tries := newFitSearch("script", func(value conv.Shape) (*model.Run, error) {
		subject := a.into(script, value)
		begins(subject)
		request.Script = subject.Script
		run, err := runner.Run(ctx, request)
		if err == nil {
			err = run.CheckUsesGPU()
		}
		request.Quiet = request.Quiet || err == nil // Its output is shown until it has run once.
		return run, err
	})
	noneRan := func() bool { return len(tries.refused) == len(tries.reports) }
	tries.givesUp = func() bool { return noneRan() && len(tries.refused) > mostFirstRefusals }
	limit, err := tries.largest(ctx, along, fits)
	switch {
	case noneRan() && tries.firstFault != nil:
		return nil, tries.firstFault
	case err != nil:
		return nil, err
	case tries.peakNeverMoves():
		return nil, usererr.Errorf("--vary: %s changed nothing, since the peak is the same at each of %d values; "+
			"does the script use that argument?", a.placeholder(), len(tries.reports))
	}
	var warnings []string
	if limit.Value != nil && limit.FirstFailure == nil {
		warnings = append(warnings,
			fmt.Sprintf("nothing up to %d runs out of memory, so a larger %s may fit", a.Last, a.Name))
	}
	return tries.answer(ctx, a.Name, along, limit, warnings)
}

// peakNeverMoves reports whether several values ran, and all with one peak.
func (f *fitSearch) peakNeverMoves() bool {
	var peaks []int64
	for _, r := range f.reports {
		if r != nil {
			peaks = append(peaks, r.PeakBytes)
		}
	}
	return len(peaks) > 1 && slices.Min(peaks) == slices.Max(peaks)
}
