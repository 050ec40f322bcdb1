package results

import (
	"math"
	"slices"
	"strconv"
)

// A row is the little of a record that the rules for cliffs and comparisons need.
type row struct {
	// class is a record that has the same target, evidence, status, back end, tensor cores and
	// warnings, and the same figures unknown. It may be the record itself.
	class *Record
	// figures holds NaN for one that is unknown.
	figures            [len(figures)]float64
	tensorBytes, flops float64
	time               *Time
	// peaks holds what [Record.PeakRange] gives, or zeros where the peak is the only one.
	peaks [2]float64
	// passes holds the workspace of each pass of a training step, or zeros for another record.
	passes [3]float64
}

func rowOf(r *Record) row {
	w := row{class: r, time: r.Time}
	for i := range figures {
		w.figures[i] = math.NaN()
		if value, known := figures[i].Of(r); known {
			w.figures[i] = value
		}
	}
	if low, high := r.PeakRange(); low < high {
		w.peaks = [2]float64{float64(low), float64(high)}
	}
	for i, step := range r.Steps[:min(len(r.Steps), len(w.passes))] {
		w.passes[i] = float64(max(sizeOrMinusOne(step.WorkspaceBytes), 0))
	}
	if r.Status != Invalid {
		w.tensorBytes, w.flops = float64(r.Case.TensorBytes()), r.Case.FLOPs()
	}
	return w
}

// PeakRange returns the lowest and the highest peak that the winners of cudnn.benchmark can give, where they are not
// known. Otherwise both are the peak, or 0 if that is unknown.
func (r *Record) PeakRange() (low, high int64) {
	if r.PeakLowBytes != nil && r.PeakHighBytes != nil {
		return *r.PeakLowBytes, *r.PeakHighBytes
	}
	peak := max(sizeOrMinusOne(r.PeakBytes), 0)
	return peak, peak
}

// bounds returns the least and the most that a figure can be.
func (w *row) bounds(figure int) (low, high float64) {
	if figure == peakFigure && w.peaks[1] > 0 {
		return w.peaks[0], w.peaks[1]
	}
	return w.figures[figure], w.figures[figure]
}

func (w *row) has(figure int) bool { return !math.IsNaN(w.figures[figure]) }

// classOf returns the class of a record, which shares no memory with it.
func classOf(r *Record) *Record {
	known := func(n *int64) *int64 {
		if n == nil {
			return nil
		}
		return new(int64)
	}
	class := &Record{
		Target: r.Target, Env: r.Env, Evidence: r.Evidence, Status: r.Status, Backend: r.Backend,
		TensorCores: clonePointer(r.TensorCores), PeakIs: r.PeakIs, PeakBytes: known(r.PeakBytes),
		WorkspaceBytes: known(r.WorkspaceBytes),
		Warnings:       slices.Clone(r.Warnings), WarningCodes: slices.Clone(r.WarningCodes), Gaps: r.Gaps,
	}
	class.Case.Dims = r.Case.Dims
	if r.disturbed() {
		class.OtherProcesses = new(1)
	}
	for _, step := range r.Steps {
		class.Steps = append(class.Steps, Step{Pass: step.Pass, TensorCores: clonePointer(step.TensorCores)})
	}
	return class
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// appendClassKey appends text that is equal for records of one class, if they have one Target and Env.
func appendClassKey(text []byte, r *Record) []byte {
	for _, word := range [...]string{string(r.Evidence), string(r.Status), string(r.Backend), string(r.PeakIs)} {
		text = append(append(text, word...), 0)
	}
	flag := func(on bool) { text = strconv.AppendBool(text, on) }
	for _, on := range [...]bool{
		r.HasTensorCores(), r.LacksTensorCores(), r.PeakBytes == nil, r.WorkspaceBytes == nil, r.disturbed(),
		r.Case.Dims < 3,
	} {
		flag(on)
	}
	for _, step := range r.Steps {
		text = append(text, step.Pass...)
		flag(step.TensorCores == nil)
		flag(step.TensorCores != nil && *step.TensorCores)
	}
	for _, list := range [...][]string{r.Warnings, r.WarningCodes, r.Gaps} {
		for _, word := range list {
			text = append(append(text, word...), 0)
		}
		text = append(text, 1)
	}
	return text
}
