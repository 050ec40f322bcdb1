package logs

import (
	"cmp"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/timing"
	"github.com/convcliff/convcliff/results"
)

// A part is the share of one call that computed one pass, or both gradients where they cannot be told apart.
type part struct {
	call     *tracedCall
	launches []launch
	// span is when its memory was allocated. It is empty if that is not known.
	span
	isBoth bool
}

// parts returns one for each of the call's passes, or none if the trace does not show it compute.
func (c *tracedCall) parts() []part {
	slices.SortStableFunc(c.launches, func(a, b launch) int { return cmp.Compare(a.correlation, b.correlation) })
	whole := part{call: c, launches: c.launches, span: c.span}
	if len(c.passes) == 0 || c.isLost || whole.main() == nil {
		return nil
	}
	if len(c.passes) == 1 {
		return []part{whole}
	}
	for _, at := range []int{c.splitByLaunch(), c.splitByName()} {
		if at <= 0 || c.isMerged {
			continue
		}
		data, weight := part{call: c, launches: c.launches[:at]}, part{call: c, launches: c.launches[at:]}
		if data.main() == nil || weight.main() == nil {
			continue
		}
		if c.weightGradAt > 0 && !whole.hasNativeKernel() {
			data.span, weight.span = span{c.start, c.weightGradAt}, span{c.weightGradAt, c.end}
		}
		return []part{data, weight}
	}
	whole.isBoth = true
	return []part{whole, whole}
}

// splitByLaunch returns the place of the first launch after cuDNN's weight gradient was allocated, or -1.
func (c *tracedCall) splitByLaunch() int {
	if c.weightGradFrom == 0 || (part{launches: c.launches}).hasNativeKernel() {
		return -1
	}
	return slices.IndexFunc(c.launches, func(l launch) bool { return l.correlation >= c.weightGradFrom })
}

// splitByName returns the place of the weight gradient's first launch if the kernels' names tell it, or else -1.
func (c *tracedCall) splitByName() int {
	at := slices.IndexFunc(c.launches, func(l launch) bool { return l.pass == conv.WeightGrad })
	isData := func(l launch) bool { return l.pass == conv.DataGrad }
	if at < 0 || slices.ContainsFunc(c.launches[at:], isData) {
		return -1
	}
	// The helpers between the two prepare the second, but for one that converts the first's result back.
	for at > 0 && c.launches[at-1].isHelper && c.launches[at-1].name != "nhwcToNchwKernel" {
		at--
	}
	return at
}

// main returns the kernel that computes for longest, or nil if all are helpers.
func (p part) main() *kernel {
	var longest launch
	for _, l := range p.launches {
		if !l.isHelper && l.microseconds > longest.microseconds {
			longest = l
		}
	}
	return longest.kernel
}

func (p part) hasNativeKernel() bool {
	return slices.ContainsFunc(p.launches, func(l launch) bool { return l.isNative })
}

// milliseconds rounds to the nanosecond, which is a trace's own step.
func milliseconds(microseconds float64) float64 { return math.Round(microseconds*1e3) / 1e6 }

func (p part) milliseconds() float64 {
	return milliseconds(each.Sum(p.launches, func(l launch) float64 { return l.microseconds }))
}

// workspace returns the largest block that was allocated and freed again, or nil if the trace does not tell.
func (p part) workspace() *int64 {
	if !p.call.hasMemory || p.span == (span{}) {
		return nil
	}
	var largest int64
	for _, b := range p.call.blocks {
		if b.isFreed && p.has(b.at) {
			largest = max(largest, b.bytes)
		}
	}
	return &largest
}

// describe says what ran. native is the operator of PyTorch's own that the layer is known to take, or "".
func (p part) describe(native string) *results.Traced {
	t := &results.Traced{BothGradients: p.isBoth, WorkspaceBytes: p.workspace()}
	microseconds := map[string]float64{}
	for _, l := range p.launches {
		microseconds[l.name] += l.microseconds
	}
	for name, sum := range microseconds {
		t.Kernels = append(t.Kernels, results.Kernel{Name: name, MS: milliseconds(sum)})
	}
	slices.SortFunc(t.Kernels, func(a, b results.Kernel) int {
		return cmp.Or(cmp.Compare(b.MS, a.MS), cmp.Compare(a.Name, b.Name))
	})
	if i := slices.IndexFunc(p.launches, func(l launch) bool { return l.isNative }); i >= 0 {
		native = cmp.Or(native, p.launches[i].name)
	}
	if native != "" {
		t.Backend, t.Algorithm = results.BackendNative, results.Text(native)
		return t
	}
	t.Backend, t.Algorithm = results.BackendCuDNN, results.Text(p.main().algorithm())
	t.TensorCores = p.main().tensorCores
	for _, l := range p.launches { // Winograd's longest kernel may be a transform, and a product follows it.
		t.TensorCores = cmp.Or(t.TensorCores, l.tensorCores)
	}
	return t
}

// summarize returns what the calls of one pass come to, and their times. There is at least one part.
func summarize(parts []part, native string, isBenchmark bool) (*results.Traced, *results.Time) {
	if apart := each.Keep(parts, func(p part) bool { return !p.isBoth }); apart != nil {
		parts = apart
	}
	series := timing.Series{FirstCallMS: parts[0].milliseconds()}
	if isBenchmark && len(parts) > 1 {
		parts = parts[1:] // The first may have run every candidate.
	}
	series.SamplesMS = each.Map(parts, part.milliseconds)
	total := each.Sum(parts, part.milliseconds)
	time := series.Time()
	time.Covers = "the kernels of PyTorch's operator in a profiler's trace, with its bias and layout copies"
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.milliseconds(), b.milliseconds()) })
	median := parts[(len(parts)-1)/2]
	t := median.describe(cmp.Or(median.call.native, native))
	t.MedianMS, t.TotalMS, t.Calls = time.MedianMS, milliseconds(total*1e3), len(parts)
	if t.BothGradients {
		return t, nil
	}
	return t, time
}

// A Shapeless is the calls of one pass that ran on one kernel, in a trace that does not say of which layers.
type Shapeless struct {
	// Pass is "backward" where the trace does not tell which gradients it computed.
	Pass conv.Pass `json:"pass"`
	results.Traced
}

// measure gives the log what the calls that were followed come to.
func (f *follower) measure() {
	if f.isROCm {
		f.tally.warn("it is from ROCm and not from CUDA, so its kernels' times are not read")
		return
	}
	log := &f.tally.log
	byPlace := map[int][]part{}
	natives := map[string]string{} // by layer, since a backward pass names no operator
	var shapeless [][]part
	groups := map[[2]string]int{}
	for _, c := range f.calls {
		if c.native != "" && c.places != nil {
			natives[WithoutPass(log.Convolutions[c.places[0]].Case)] = c.native
		}
		for i, p := range c.parts() {
			if c.places != nil {
				byPlace[c.places[i]] = append(byPlace[c.places[i]], p)
				continue
			}
			if p.isBoth && i > 0 {
				continue
			}
			pass := c.passes[i]
			if p.isBoth {
				pass = "backward"
			}
			key := [2]string{string(pass), cmp.Or(c.native, p.main().algorithm())}
			if _, isKnown := groups[key]; !isKnown {
				groups[key], shapeless = len(shapeless), append(shapeless, nil)
				log.Shapeless = append(log.Shapeless, Shapeless{Pass: pass})
			}
			shapeless[groups[key]] = append(shapeless[groups[key]], p)
		}
	}
	for place, parts := range byPlace {
		c := &log.Convolutions[place]
		if c.Case.Benchmark && len(parts) == 1 {
			f.tally.warn("under cudnn.benchmark a layer's first call runs every candidate, so a time from one call " +
				"may be too long; profile a later step, or several")
		}
		c.Traced, c.Time = summarize(parts, natives[WithoutPass(c.Case)], c.Case.Benchmark)
	}
	for i, parts := range shapeless {
		traced, _ := summarize(parts, "", false)
		log.Shapeless[i].Traced = *traced
	}
	slices.SortStableFunc(log.Shapeless, func(a, b Shapeless) int { return cmp.Compare(b.MedianMS, a.MedianMS) })
}
