package torch

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/warning"
)

// A Kind says what a buffer is for. It is a plain string, as records hold it.
type Kind = string

// The kinds.
const (
	Input     Kind = "input"
	Parameter Kind = "parameter"
	Output    Kind = "output"
	Gradient  Kind = "gradient"
	Copy      Kind = "copy"
	Workspace Kind = "workspace"
)

// An Allocation is one buffer, or several equal ones.
//
// To replay a list, go through it in order, and before making entry i free
// every entry whose FreedBefore is i (never 0).
type Allocation struct {
	Name  string
	Kind  Kind
	Bytes int64 // unrounded; all Count buffers together
	// Count is 1, but for the results of a convolution's groups.
	Count int64
	// FreedBefore is how many allocations had been made when this one was freed, or 0 if it never was.
	FreedBefore int
	Unknown     bool // a workspace that no planner gave; Bytes is 0
	AtPeak      bool // alive at the peak
	// Launch is set for the workspace of a plan that runs.
	Launch *Launch

	factors  product
	block    ref
	settings *settings // nil for the default ones
}

// Arithmetic spells how the size comes about, "64 × 27 × 34225000 × 2 B", with
// factors of 1 left out. It is "" for a size that is given, such as a workspace's.
func (a Allocation) Arithmetic() string {
	if a.factors[3] == 0 {
		return ""
	}
	var text strings.Builder
	for _, n := range [...]int64{a.Count, a.factors[0], a.factors[1], a.factors[2]} {
		if n > 1 {
			text.WriteString(strconv.FormatInt(n, 10) + " × ")
		}
	}
	return text.String() + strconv.FormatInt(a.factors[3], 10) + " B"
}

// Request returns what PyTorch reports after "Tried to allocate" if one of the buffers does not fit.
func (a Allocation) Request() int64 {
	return cmp.Or(a.settings, &defaultSettings).request(a.Bytes / max(a.Count, 1))
}

// An ID is an allocation's index in [Ledger.Allocations], plus 1. The zero ID is no allocation.
type ID int

// A Ledger follows the GPU memory of one process through PyTorch's caching
// allocator. A request that does not fit is noted and then granted, so that the
// program's whole need can be learnt. A Ledger is for one goroutine.
type Ledger struct {
	env   Env
	rules *rules
	cudnn int // the version that the release's rules test, as an ordinal
	heap  allocator
	log   []Allocation
	// ignored names the allocator's settings that are left out.
	ignored warning.List

	peak, peakReserved, trialPeak int64
	peakAt                        int // len(log) at the peak
	atLeast                       bool
	peakPinned                    int64
	peakRange                     Range
	benchmarked                   bool // a convolution has run under cudnn.benchmark
	failure                       *Failure

	cudnnOff         bool
	hasCuBLAS        [2]bool                      // on the main thread, and on autograd's
	hasCuBLASLt      [2]bool                      // likewise
	cublasConfigured *int64                       // the size that CUBLAS_WORKSPACE_CONFIG gives, or nil
	ranks            map[conv.Problem]int         // PyTorch's plan cache, where it matters
	candidates       map[conv.Problem][]Candidate // of the problems that cudnn.benchmark has timed
}

// NewLedger returns the ledger of a fresh process. env.Release must come from this package.
func NewLedger(env Env) *Ledger {
	l := new(Ledger)
	l.reset(env)
	return l
}

func (l *Ledger) reset(env Env) {
	settings, ignored := l.heap.settings, l.ignored
	if settings == nil || env.Allocator != l.env.Allocator || env.Release != l.env.Release || env.Total != l.env.Total {
		settings, ignored = readSettings(&env)
	}
	*l = Ledger{env: env, rules: env.Release.rules, heap: l.heap, log: l.log[:0], ignored: ignored}
	l.heap.reset(&env, settings)
	l.cudnn = env.Release.builtAgainst()
	if l.rules.seesLoaded {
		l.cudnn = cmp.Or(ordinal(env.CuDNN), ordinal(env.Release.CuDNN))
	}
}

// Alloc makes a buffer. One of 0 bytes is listed, and takes no memory.
func (l *Ledger) Alloc(name string, kind Kind, bytes int64) ID {
	r, fits := l.heap.alloc(bytes, true)
	if !fits {
		l.fail(name, len(l.log), bytes, r)
	}
	return l.enter(name, kind, bytes, r)
}

// tensor makes a buffer whose arithmetic is known.
func (l *Ledger) tensor(name string, kind Kind, size product) ID {
	id := l.Alloc(name, kind, size.bytes())
	l.log[id-1].factors = size
	return id
}

// fail notes the first failure, after its block r was granted anyway.
func (l *Ledger) fail(name string, index int, bytes int64, r ref) {
	if l.failure == nil {
		before := l.heap.allocated
		before.sub(l.heap.blocks[r].size)
		l.failure = &Failure{Allocation: name, Index: index, Requested: l.heap.request(bytes), Allocated: before.bytes()}
	}
}

func (l *Ledger) enter(name string, kind Kind, bytes int64, r ref) ID {
	l.log = append(l.log, Allocation{Name: name, Kind: kind, Bytes: bytes, Count: 1, block: r})
	l.notePeak()
	return ID(len(l.log))
}

func (l *Ledger) notePeak() {
	// An empty workspace made at the peak belongs to it.
	now := l.Allocated()
	if now > l.peak || now == l.peak && l.peakAt == len(l.log)-1 && l.log[l.peakAt].Bytes == 0 {
		l.peak, l.peakAt = now, len(l.log)
	}
	l.peakReserved = max(l.peakReserved, l.Reserved())
	l.peakPinned = max(l.peakPinned, l.heap.pinned())
	l.peakRange = Range{Low: max(l.peakRange.Low, now), High: max(l.peakRange.High, now)}
}

// Free frees a buffer. It does nothing for the zero ID, or one already freed.
func (l *Ledger) Free(id ID) {
	if id == 0 || l.log[id-1].FreedBefore != 0 {
		return
	}
	entry := &l.log[id-1]
	for r := entry.block; r != 0; {
		next := l.heap.blocks[r].sibling
		l.heap.free(r)
		r = next
	}
	entry.FreedBefore, entry.block = len(l.log), 0
}

func (l *Ledger) freeAll(ids ...ID) {
	for _, id := range ids {
		l.Free(id)
	}
}

// EnableCuDNN sets torch.backends.cudnn.enabled, which starts true. Bare cuDNN ignores it.
func (l *Ledger) EnableCuDNN(on bool) { l.cudnnOff = !on }

// EmptyCache is torch.cuda.empty_cache().
func (l *Ledger) EmptyCache() { l.heap.emptyCache() }

// SetMemoryFraction is torch.cuda.set_per_process_memory_fraction(). It needs Env.Total.
func (l *Ledger) SetMemoryFraction(fraction float64) { l.heap.limit(fraction) }

// Usable returns the most that the allocator may reserve.
func (l *Ledger) Usable() int64 { return min(l.heap.capacity, l.heap.allowed) }

// Expandable reports whether the allocator has expandable segments.
func (l *Ledger) Expandable() bool { return l.heap.settings.expandable }

// IgnoredSettings returns a warning for each of the allocator's settings that has had no effect.
func (l *Ledger) IgnoredSettings() warning.List {
	ignored := l.ignored
	ignored.Join(l.env.UnreadAllocator()...)
	if l.heap.settings.gcThreshold > 0 && l.heap.allowed == Unlimited {
		ignored.Add(warning.OptionIgnored, "garbage_collection_threshold changes nothing, "+
			"since PyTorch collects only in a process that sets its memory fraction")
	}
	return ignored
}

// ResetPeak is torch.cuda.reset_peak_memory_stats().
func (l *Ledger) ResetPeak() {
	l.peak, l.peakAt, l.peakReserved, l.trialPeak = l.Allocated(), len(l.log), l.Reserved(), 0
	l.peakPinned = l.heap.pinned()
	l.peakRange = Range{l.peak, l.peak}
}

// Allocated is torch.cuda.memory_allocated().
func (l *Ledger) Allocated() int64 { return l.heap.allocated.bytes() }

// Reserved is torch.cuda.memory_reserved().
func (l *Ledger) Reserved() int64 { return l.heap.reserved.bytes() }

// Peak is torch.cuda.max_memory_allocated(), without cudnn.benchmark's trials.
func (l *Ledger) Peak() int64 { return l.peak }

// PeakReserved is torch.cuda.max_memory_reserved(), without cudnn.benchmark's trials.
func (l *Ledger) PeakReserved() int64 { return l.peakReserved }

// PeakPinned is the most that the allocator ever held and could not give back to the driver: what was allocated,
// and the free blocks that shared a segment with it. It lies between [Ledger.Peak] and [Ledger.PeakReserved].
func (l *Ledger) PeakPinned() int64 { return l.peakPinned }

// Replay makes the allocations of another ledger, and frees them as that one did.
func (l *Ledger) Replay(list []Allocation) { l.replay(list) }

// replay returns the buffers that are to be freed before the allocation that follows the list.
func (l *Ledger) replay(list []Allocation) []ID {
	freedBefore := map[int][]ID{}
	for i, a := range list {
		l.freeAll(freedBefore[i]...)
		id := l.Alloc(a.Name, a.Kind, a.Bytes)
		freedBefore[a.FreedBefore] = append(freedBefore[a.FreedBefore], id)
	}
	return freedBefore[len(list)]
}

// AllocatedBefore replays allocations, and returns memory_allocated() just before one is made.
func AllocatedBefore(rules Env, list []Allocation, index int) int64 {
	l := NewLedger(rules)
	l.freeAll(l.replay(list[:index])...)
	return l.Allocated()
}

// PeakID returns the allocation that made the peak.
func (l *Ledger) PeakID() ID { return ID(l.peakAt) }

// TrialPeak is the peak with cudnn.benchmark's trials, or 0 if none is known.
func (l *Ledger) TrialPeak() int64 {
	if l.trialPeak == 0 {
		return 0
	}
	return max(l.trialPeak, l.peak)
}

// AtLeast reports whether the peak is a lower bound: a workspace was unknown, or a size passed int64.
func (l *Ledger) AtLeast() bool { return l.atLeast || l.peak == math.MaxInt64 }

// Failure returns the first request that did not fit, or nil.
func (l *Ledger) Failure() *Failure { return l.failure }

// Len returns how many allocations have been made, which is the newest one's ID.
func (l *Ledger) Len() int { return len(l.log) }

// Allocation returns one allocation, as [Ledger.Allocations] would.
func (l *Ledger) Allocation(id ID) Allocation {
	a := l.log[id-1]
	a.AtPeak, a.block = int(id) <= l.peakAt && (a.FreedBefore == 0 || a.FreedBefore >= l.peakAt), 0
	if l.heap.settings != &defaultSettings {
		a.settings = l.heap.settings
	}
	return a
}

// Allocations returns a copy of every allocation so far, in order.
func (l *Ledger) Allocations() []Allocation {
	list := make([]Allocation, len(l.log))
	for i := range list {
		list[i] = l.Allocation(ID(i + 1))
	}
	return list
}

// OneRowSkipsCuBLASLt reports whether a product of a single row goes to cuBLAS, even with a bias.
func (l *Ledger) OneRowSkipsCuBLASLt() bool { return l.rules.oneRowSkipsCuBLASLt }
