package logs

import (
	"bytes"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/results"
)

// xlaFailures are in rising order of how much they tell.
var xlaFailures = []string{"", results.XLANoAlgorithm, results.XLAAllFailed, results.XLAOutOfMemory}

// failureWords are those of XLA's conv_algorithm_picker.cc, stream_executor_util.cc and autotuner.cc.
// The convolution follows them, on the same line or the next.
var failureWords = [...]struct{ words, failure string }{
	{"All algorithms tried for", results.XLAAllFailed},
	{"Failed to determine best cudnn convolution algorithm for", results.XLANoAlgorithm},
	{"Autotuning failed for HLO", results.XLANoAlgorithm},
}

// A failureReader finds which convolutions XLA's messages say failed, and why.
type failureReader struct {
	// announced is the failure of a convolution that is to come by the line dueBy.
	announced string
	dueBy     int
	// last is what is known of the latest failure, whose message has gone on until the line lastAt.
	last    *xlaFailure
	lastAt  int
	byPlace map[int]*xlaFailure
}

type xlaFailure struct {
	failure string
	plans   []string
}

func (f *xlaFailure) learn(failure string) {
	if slices.Index(xlaFailures, failure) > slices.Index(xlaFailures, f.failure) {
		f.failure = failure
	}
}

// before is given each line before its convolution, if it has one, is read.
func (r *failureReader) before(line []byte, number int) {
	if !bytes.Contains(line, []byte("for")) {
		return
	}
	for _, w := range failureWords {
		if _, rest, isFound := bytes.Cut(line, []byte(w.words)); isFound {
			r.announced, r.dueBy, r.last = w.failure, number, nil
			if bytes.IndexByte(rest, '[') < 0 {
				r.dueBy += 2 // A launcher may leave an empty line between.
			}
			return
		}
	}
}

// convolution is told the place in the log of a line's convolution.
func (r *failureReader) convolution(place, number int) {
	if r.announced == "" || number > r.dueBy {
		r.last = nil
		return
	}
	if r.byPlace[place] == nil {
		r.byPlace[place] = new(xlaFailure)
	}
	r.last, r.lastAt = r.byPlace[place], number
	r.last.learn(r.announced)
	r.announced = ""
}

// after is given each line last, and reads the reasons that follow a failure.
func (r *failureReader) after(line []byte, number int) {
	const reach, mostPlans = 4, 64
	if r.last == nil || number > r.lastAt+reach {
		return
	}
	if bytes.Contains(line, []byte("RESOURCE_EXHAUSTED")) || bytes.Contains(line, []byte("Out of memory while")) {
		r.last.learn(results.XLAOutOfMemory)
	}
	for _, part := range strings.Split(string(line), "Profiling failure on cuDNN engine eng")[1:] {
		knobs, _ := between(part, "{", "}")
		plan := parsePlan(leading(part, ""), knobs)
		if plan != "" && len(r.last.plans) < mostPlans && !slices.Contains(r.last.plans, plan) {
			r.last.plans = append(r.last.plans, plan)
		}
		r.lastAt = number
	}
}

// end gives the failures to the log. They hold whatever else it says of those convolutions.
func (r *failureReader) end(log *Log) {
	for place, f := range r.byPlace {
		c := &log.Convolutions[place]
		c.Failure, c.FailedPlans = f.failure, f.plans
		if c.Stage == Named {
			c.Stage = Tried
		}
	}
}
