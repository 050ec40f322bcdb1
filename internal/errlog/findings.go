package errlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
)

// The codes of findings, beside those of symptoms. They are in the JSON, so a released one never changes.
const (
	Fragmentation    Code = "fragmentation"
	OtherProcess     Code = "other_process"
	OutsideAllocator Code = "outside_allocator"
	MemoryFraction   Code = "memory_fraction"
	TooMuch          Code = "too_much"
	ColumnBuffer     Code = "column_buffer"
	NotConvolution   Code = "not_convolution"
	CardDropped      Code = "card_dropped"
	Recovered        Code = "recovered"
	Unexplained      Code = "unexplained"
)

// A Certainty says how well the text supports a finding.
type Certainty string

// The certainties.
const (
	Certain  Certainty = "certain"  // The text says so, or its figures leave no other way.
	Likely   Certainty = "likely"   // The text has signs of it, and it would account for the error.
	Possible Certainty = "possible" // It would account for the error, and the text lacks what would tell.
)

var certainties = []Certainty{Certain, Likely, Possible}

// A Finding is one thing that an error's text shows.
type Finding struct {
	Code      Code      `json:"code"`
	Certainty Certainty `json:"certainty"`
	// Text says in sentences what was found, and Advice what to do, if anything.
	Text   string `json:"text"`
	Advice string `json:"advice,omitempty"`
	// Command is a shell line that goes with the advice, or "".
	Command string `json:"command,omitempty"`

	// IsSymptom is set if it comes from an error's wording, and not from its figures.
	IsSymptom bool `json:"-"`
}

// A Reading is one error of a log, with what is known of where it happened.
type Reading struct {
	Log *Log
	OOM OOM // zero if no message names a request
	// Device, Torch and CuDNN are as the text and the flags give them, with no default.
	Device, Torch, CuDNN string
}

// Call returns where the error's traceback ends.
func (r Reading) Call() Call {
	if r.OOM.Requested.Known() && !r.OOM.Recovered {
		return r.OOM.Call
	}
	return cmp.Or(r.OOM.Call, r.Log.Call)
}

// profile returns that of the card, and whether the card is known. If not, it is the default's.
func (r Reading) profile() (devices.Profile, bool) {
	if p, err := devices.Load(r.Device); err == nil {
		return p, true
	}
	p, _ := devices.Load(devices.Default) // It is built in.
	return p, false
}

// releases returns the release, if that is known, or else all that word the message so.
func (r Reading) releases() []torch.Release {
	if release, err := torch.Lookup(r.Torch); err == nil {
		return []torch.Release{release}
	}
	return each.Keep(torch.Releases(), func(release torch.Release) bool { return r.OOM.mayBeOf(release.Version) })
}

// Findings returns what the text shows, the most telling first. There is at least one.
func (r Reading) Findings() []Finding {
	list := slices.Concat(r.droppedCard(), r.symptoms(), r.columnBuffer(), r.memory(), r.otherOperator())
	slices.SortStableFunc(list, func(a, b Finding) int { return cmp.Compare(a.rank(), b.rank()) })
	r.leadWithLargest(list)
	if len(list) > 0 {
		return list
	}
	text := "The figures show neither a full card, nor a fragmented cache, nor another process."
	advice := "The figures are read after the failure, so memory may have been freed meanwhile. " +
		"On Windows and under WSL the driver's figure for free memory can be wrong."
	if !r.OOM.Capacity.Known() || !r.OOM.Allocated.Known() {
		text = "The text lacks the card's capacity or what was allocated, so it does not tell why memory ran out."
		advice = "Paste the whole message, with its traceback."
	}
	return []Finding{{Code: Unexplained, Certainty: Certain, Text: text, Advice: advice}}
}

// leadWithLargest moves a likely column buffer before fragmentation, if the buffer is most of what the run needed.
// However sure it is that the cache was in pieces, there would have been room without that buffer.
func (r Reading) leadWithLargest(list []Finding) {
	pieces := slices.IndexFunc(list, func(f Finding) bool { return f.Code == Fragmentation })
	buffer := slices.IndexFunc(list, func(f Finding) bool { return f.Code == ColumnBuffer && f.Certainty != Possible })
	if pieces >= 0 && buffer > pieces && r.OOM.Requested.Bytes() > r.OOM.Allocated.Bytes() {
		list[pieces], list[buffer] = list[buffer], list[pieces]
	}
}

// rank orders findings by certainty. Those that only restate the failure come after its likely causes.
func (f Finding) rank() int {
	restating := []Code{TooMuch, NoSize, NoEngine, Harmless}
	if slices.Contains(restating, f.Code) && f.Certainty == Certain {
		return 2*slices.Index(certainties, Likely) + 1
	}
	return 2 * slices.Index(certainties, f.Certainty)
}

func (r Reading) symptoms() (list []Finding) {
	for _, s := range r.Log.Symptoms {
		list = append(list, Finding{Code: s.Code, Certainty: Certain, Text: s.Meaning, Advice: s.Advice, IsSymptom: true})
	}
	if r.Log.System.NotCUDA && !r.Log.Has(NotCUDA) {
		list = append(list, Finding{Code: NotCUDA, Certainty: Certain, IsSymptom: true,
			Text: "This PyTorch is a build for ROCm or XPU and not for CUDA, so cuDNN's plans do not apply."})
	}
	return list
}

func (r Reading) droppedCard() []Finding {
	profile, isKnown := r.profile()
	release, err := torch.Lookup(r.Torch)
	if !isKnown || err != nil || !r.Log.Has(NoEngine, CuDNNError, Installation) {
		return nil
	}
	cudnn := release.CuDNN
	if version.Parts(r.CuDNN)[0] > 0 {
		cudnn = r.CuDNN
	}
	if !profile.Dropped(cudnn) {
		return nil
	}
	droppedIn := profile.Architecture().Dropped
	return []Finding{{Code: CardDropped, Certainty: Likely,
		Text: fmt.Sprintf("cuDNN dropped the %s in %s, and PyTorch %s has cuDNN %s.",
			profile.Name, droppedIn, release.Version, cudnn),
		Advice: fmt.Sprintf("Use a build of PyTorch with a cuDNN before %s.", droppedIn)}}
}

func (r Reading) otherOperator() []Finding {
	if r.Call().Kind != OtherCall || r.Log.Has(IllegalAccess) {
		return nil // CUDA reports an illegal access late, from any call.
	}
	return []Finding{{Code: NotConvolution, Certainty: Certain,
		Text: fmt.Sprintf("The traceback ends in %s, and not in a convolution.", r.Call().Name)}}
}

// memory returns what the message's figures show.
func (r Reading) memory() []Finding {
	o := r.OOM
	switch {
	case r.Log.Runtime() != "":
		return nil // The findings below are about PyTorch's allocator.
	case o.Recovered:
		return []Finding{{Code: Recovered, Certainty: Certain, Text: fmt.Sprintf("The text has only a warning that %s "+
			"could not be allocated. PyTorch then frees its cache, or tries cuDNN's next plan, and goes on.", o.Requested),
			Advice: "If no error follows, the cost is time: the next plan may be slower."}}
	case !o.Requested.Known() || !o.Capacity.Known():
		return nil
	case o.Requested.Bytes() > o.Capacity.Bytes():
		return []Finding{{Code: TooMuch, Certainty: Certain, Text: fmt.Sprintf(
			"The request alone, %s, is more than the whole card's %s.", o.Requested, o.Capacity)}}
	case o.Allowed.Known() && o.Free.Bytes() >= o.Requested.Bytes():
		return []Finding{{Code: MemoryFraction, Certainty: Certain, Text: fmt.Sprintf(
			"The card had room, with %s free, but a memory fraction allows PyTorch only %s.", o.Free, o.Allowed),
			Advice: "Raise or remove set_per_process_memory_fraction."}}
	case !o.Allocated.Known():
		return nil
	}
	if list := slices.Concat(r.outsidePyTorch(), r.fragmentation()); len(list) > 0 {
		return list
	}
	if o.Free.Known() && o.Free.Bytes() > o.Requested.Bytes() {
		return nil
	}
	profile, _ := r.profile()
	isPastCard := o.Allocated.Bytes()+o.Requested.Bytes()+profile.ContextBytes > o.Capacity.Bytes()
	if !isPastCard && !o.Free.Known() {
		return nil
	}
	if !isPastCard && o.Unrounded {
		return []Finding{{Code: Unexplained, Certainty: Certain, Text: fmt.Sprintf("The card had %s free, though PyTorch "+
			"had allocated only %s of its %s. The asynchronous allocator does not say whether the rest is in its own pool "+
			"or held by another process.", o.Free, o.Allocated, o.Capacity),
			Advice: "See what else runs on the card.", Command: "nvidia-smi"}}
	}
	tooMuch := Finding{Code: TooMuch, Certainty: Certain, Advice: "Use a smaller batch or input, or hold less at once.",
		Text: fmt.Sprintf("The program needs more than the card has: %s on top of the %s that it had allocated, of %s.",
			o.Requested, o.Allocated, o.Capacity)}
	if !isPastCard {
		tooMuch.Certainty = Likely
		tooMuch.Text = fmt.Sprintf("The card was too full: it had %s free for a request of %s, and neither PyTorch's "+
			"cache nor another process alone holds enough to matter.", o.Free, o.Requested)
	}
	return []Finding{tooMuch}
}

// wouldCure reports whether the request would have fitted with so many more bytes free. A small
// amount does not count: on a card that is full but for that, the next request would fail.
func (r Reading) wouldCure(bytes int64) bool {
	o := r.OOM
	isLarge := bytes >= max(o.Capacity.Bytes()/50, 128*units.MiB)
	return isLarge && o.Free.Bytes() < o.Requested.Bytes() && bytes+o.Free.Bytes() >= o.Requested.Bytes()
}

func (r Reading) fragmentation() []Finding {
	o := r.OOM
	if !r.wouldCure(o.Cached) {
		return nil
	}
	f := Finding{Code: Fragmentation, Certainty: Certain,
		Text: fmt.Sprintf("Fragmentation: PyTorch had %s cached, more than the request of %s, "+
			"but in pieces too small for it.",
			units.Bytes(o.Cached), o.Requested),
		Advice:  "Let the allocator's segments grow, which PyTorch 2.1 and later can do on Linux.",
		Command: "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"}
	if o.Cached < o.Requested.Bytes() {
		f.Certainty = Likely
		f.Text = fmt.Sprintf("Fragmentation: PyTorch had %s cached in pieces that it could not give back. "+
			"With the %s free, that would have held the request of %s.", units.Bytes(o.Cached), o.Free, o.Requested)
	}
	canExpand := func(release torch.Release) bool { return version.Compare(release.Version, "2.1") >= 0 }
	if !slices.ContainsFunc(r.releases(), canExpand) {
		f.Advice = "Keep the allocator from splitting large blocks, " +
			"or use PyTorch 2.1 or later with expandable_segments:True."
		f.Command = "export PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:512"
	}
	return []Finding{f}
}

// outsidePyTorch finds memory that is in use, but not by PyTorch's allocator.
func (r Reading) outsidePyTorch() []Finding {
	// A context with many libraries loaded, as before CUDA 11.7, takes up to about this much.
	const largestContext = 2 * units.GiB
	o := r.OOM
	inUse := o.Capacity.Bytes() - o.Free.Bytes()
	pooled := o.Allocated.Bytes() + o.Cached
	other := Finding{Code: OtherProcess, Certainty: Likely,
		Advice: "See what else runs on the card, and stop it or use another card.", Command: "nvidia-smi"}
	switch {
	case r.wouldCure(o.Others):
		other.Certainty = Certain
		other.Text = fmt.Sprintf("Another process, or several, holds %s of the card. "+
			"Without that the request of %s would fit.",
			units.Bytes(o.Others), o.Requested)
	case !o.Free.Known() || o.Unrounded:
		return nil // The asynchronous allocator does not say what its pool holds.
	case o.Process > 0 && r.wouldCure(inUse-o.Process):
		other.Text = fmt.Sprintf("%s of the card is in use, and not by this process. "+
			"Another process holds it, perhaps one in another container.", units.Bytes(inUse-o.Process))
	case o.Process > 0 && r.wouldCure(o.Process-pooled-largestContext):
		return []Finding{{Code: OutsideAllocator, Certainty: Likely, Text: fmt.Sprintf(
			"This process holds %s outside PyTorch's allocator, more than a CUDA context takes.", units.Bytes(o.Process-pooled)),
			Advice: "Look for another library in the process that uses the card, such as TensorFlow, JAX, CuPy or NCCL."}}
	case o.Process == 0 && r.wouldCure(inUse-pooled-largestContext):
		other.Text = fmt.Sprintf("%s of the card is in use outside PyTorch's allocator, more than a CUDA context takes. "+
			"Another process holds it, or another library in this one.", units.Bytes(inUse-pooled))
	default:
		return nil
	}
	return []Finding{other}
}

// String is the finding's text with how sure it is.
func (f Finding) String() string {
	if f.Code == Unexplained {
		return "Cannot tell. " + f.Text
	}
	return fmt.Sprintf("(%s) %s", f.Certainty, f.Text)
}

// Facts spells the message's figures and the failing call, or returns "".
func (r Reading) Facts() string {
	o := r.OOM
	var parts []string
	add := func(isKnown bool, format string, value any) {
		if isKnown {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(o.Requested.Known(), "%s requested", o.Requested)
	add(o.Allocated.Known(), "%s allocated", o.Allocated)
	add(o.Cached > 0, "%s cached", units.Bytes(o.Cached))
	add(o.Others > 0, "%s in other processes", units.Bytes(o.Others))
	add(o.Free.Known(), "%s free", o.Free)
	add(o.Allowed.Known(), "%s allowed", o.Allowed)
	add(o.Capacity.Known(), "%s on the card", o.Capacity)
	var sentences []string
	if parts != nil {
		sentences = append(sentences, strings.Join(parts, ", ")+".")
	}
	if name := r.Call().Name; name != "" {
		sentences = append(sentences, "The traceback ends in "+name+".")
	}
	return strings.Join(sentences, " ")
}
