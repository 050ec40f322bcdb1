package results

import (
	"strconv"

	"github.com/convcliff/convcliff/internal/units"
)

// A Unit is what a figure counts.
type Unit int

// The units.
const (
	Bytes Unit = iota
	Milliseconds
	TFLOPS
)

// A Figure is a number that records may have. The table of them serves comparisons, the gate,
// cliffs, CSV and charts, so a new one is a field of [Record] and a row there.
type Figure struct {
	// Name is the one that flags take, and Key the one in comparisons' JSON.
	Name, Key string
	Title     string
	Unit      Unit
	// Column is its heading in CSV, or "" if it has none.
	Column string
	// HoldsWorkspace is true if the figure is only a lower bound where the workspace is unknown.
	HoldsWorkspace bool
	// Absent says why no record of a file may have it.
	Absent string

	// One of these reads it. They give nil if it is unknown.
	bytes  func(*Record) *int64
	number func(*Record) *float64
	// A comparison reports a change of at least floor, and by at least floorRatio. Higher is worse.
	// A figure with no floor is not compared.
	floor, floorRatio float64
	// A jump of at least cliffFloor is a cliff of this kind, if the figure has one.
	cliff      Kind
	cliffFloor float64
}

const notMeasured = "only a sweep on a GPU (--device cuda:0) measures it"

// figures are in the order in which a comparison lists them.
var figures = [...]Figure{
	{
		Name: "time", Key: MetricTime, Title: "Median time", Unit: Milliseconds, Column: "median_ms", Absent: notMeasured,
		number: func(r *Record) *float64 {
			if r.Time == nil {
				return nil
			}
			return &r.Time.MedianMS
		},
		floor: 0.005, floorRatio: 1.05, cliff: KindTime, cliffFloor: 0.02,
	},
	{
		Name: "peak", Key: MetricPeak, Title: "Peak memory", Column: "peak_bytes", HoldsWorkspace: true,
		Absent: "none of these cases can run", bytes: func(r *Record) *int64 { return r.PeakBytes },
		floor: floorBytes, cliff: KindMemory, cliffFloor: 16 * units.MiB,
	},
	{
		Name: "workspace", Key: MetricWorkspace, Title: "Workspace", Column: "workspace_bytes",
		Absent: "cuDNN planned none of these cases (see `convcliff cudnn install`)",
		bytes:  func(r *Record) *int64 { return r.WorkspaceBytes }, floor: floorBytes,
	},
	{
		Name: "peak_high", Key: MetricPeakHigh, Title: "Highest peak under cudnn.benchmark", Column: "peak_high_bytes",
		HoldsWorkspace: true, Absent: "only a case that is planned with --benchmark has it",
		bytes: func(r *Record) *int64 { return r.PeakHighBytes }, floor: floorBytes,
	},
	{
		Name: "tflops", Key: "tflops", Title: "Speed, in TFLOP/s", Unit: TFLOPS, Absent: notMeasured,
		number: func(r *Record) *float64 { return r.TFLOPS },
	},
	{
		Name: "reserved", Key: "reserved_bytes", Title: "Reserved memory", Column: "reserved_bytes", HoldsWorkspace: true,
		Absent: "only PyTorch's allocator reserves memory", bytes: func(r *Record) *int64 { return r.ReservedBytes },
	},
	{
		Name: "device_peak", Key: "device_peak_bytes", Title: "Peak memory on the device", Column: "device_peak_bytes",
		HoldsWorkspace: true, Absent: notMeasured, bytes: func(r *Record) *int64 { return r.DevicePeakBytes },
	},
}

// The places in figures of those that rules name.
const (
	timeFigure = iota
	peakFigure
	workspaceFigure
)

// floorBytes is the smallest difference in a size that is news.
const floorBytes = units.MiB

// Figures returns every figure. They are shared, and must not be changed.
func Figures() []*Figure {
	list := make([]*Figure, len(figures))
	for i := range figures {
		list[i] = &figures[i]
	}
	return list
}

// FigureNamed returns the figure with a Name, Key or Column, or nil.
func FigureNamed(name string) *Figure {
	for i := range figures {
		f := &figures[i]
		if name != "" && (name == f.Name || name == f.Key || name == f.Column) {
			return f
		}
	}
	return nil
}

// Of returns a record's figure, and whether it is known. A time or a speed that no run can have is unknown.
func (f *Figure) Of(r *Record) (float64, bool) {
	if f.Unit == Bytes {
		n := f.Size(r)
		return float64(max(n, 0)), n >= 0
	}
	if x := f.number(r); x != nil && *x > 0 && *x < 1e15 {
		return *x, true
	}
	return 0, false
}

// Size returns a record's figure in bytes, exactly, or -1 if it is unknown or no size.
func (f *Figure) Size(r *Record) int64 {
	if f.Unit != Bytes {
		return -1
	}
	return sizeOrMinusOne(f.bytes(r))
}

// Exact spells a record's figure with all its digits and no unit, or "" if it is unknown.
func (f *Figure) Exact(r *Record) string {
	value, known := f.Of(r)
	switch {
	case !known:
		return ""
	case f.Unit == Bytes:
		return strconv.FormatInt(f.Size(r), 10)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// rounded spells a record's figure for [Record.Get].
func (f *Figure) rounded(r *Record) string {
	value, known := f.Of(r)
	switch {
	case !known:
		return ""
	case f.Unit == Bytes:
		return units.Bytes(f.Size(r))
	}
	return strconv.FormatFloat(value, 'f', 3, 64)
}

// IsLowerBound reports whether the record's figure leaves out a workspace that is unknown.
func (f *Figure) IsLowerBound(r *Record) bool { return f.HoldsWorkspace && r.PeakIs == PeakAtLeast }

func sizeOrMinusOne(n *int64) int64 {
	if n == nil {
		return -1
	}
	return *n
}
