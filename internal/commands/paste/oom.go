package paste

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
)

// A Size is a size as a message printed it, rounded. The zero Size is one that the message lacks.
type Size struct {
	number   float64
	decimals int
	unit     string
}

var unitBytes = map[string]float64{"bytes": 1, "KiB": units.KiB, "MiB": units.MiB, "GiB": units.GiB}

// Known reports whether the message has the size.
func (s Size) Known() bool { return s.unit != "" }

// Bytes returns the size, as exactly as it was printed.
func (s Size) Bytes() int64 { return int64(min(s.number*unitBytes[s.unit], 1<<60) + 0.5) }

// String spells the size as PyTorch does, or returns "".
func (s Size) String() string {
	if !s.Known() {
		return ""
	}
	return s.spell(s.number) + " " + s.unit
}

func (s Size) spell(number float64) string { return strconv.FormatFloat(number, 'f', s.decimals, 64) }

// Is reports whether so many bytes would be printed as this size.
func (s Size) Is(bytes int64) bool {
	return s.Known() && s.spell(float64(bytes)/unitBytes[s.unit]) == s.spell(s.number)
}

// An OOM is one of PyTorch's out-of-memory messages, or an error that comes in its place.
type OOM struct {
	Requested, Capacity, Allocated, Free Size
	// Cached is what PyTorch holds without having allocated it, in bytes, or 0.
	Cached int64
	// Allowed is what a memory fraction leaves of the capacity.
	Allowed Size
	// Unrounded is set for the asynchronous allocator, which prints a request as it was made.
	Unrounded bool
	// From and Before bound the PyTorch releases that are thought to word it so. Either may be "".
	From, Before string
	// Note is a sentence about the message, such as why it has no size, or "".
	Note string
}

const sizePattern = `(\d{1,18}(?:[.,]\d{1,6})?)(bytes|[kmg]i?b)`

func sized(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(strings.Join(patterns, "|"), "SIZE", sizePattern))
}

var (
	anchor      = regexp.MustCompile(`triedtoallocate|wouldexceedallowedmemory`)
	bareSize    = sized(`^SIZE$`)
	requested   = sized(`^triedtoallocateSIZE`, `requested:SIZE`)
	capacity    = sized(`SIZEtotalcapacity`, `totalcapaci?tyofSIZE`, `devicelimit:SIZE`)
	allocated   = sized(`SIZEalreadyallocated`, `SIZEisallocatedbypytorch`, `currentlyallocated:SIZE`)
	free        = sized(`SIZE(?:is)?free(?:[;.,)]|$)`, `free\(accordingtocuda\):SIZE`)
	allowed     = sized(`SIZEallowed[;.,]`)
	reserved    = sized(`SIZEreservedintotal`)
	unallocated = sized(`SIZEisreservedbypytorch`, `SIZEcached`)
)

func find(pattern *regexp.Regexp, text string) Size {
	m := pattern.FindStringSubmatch(text)
	for i := 1; i < len(m); i += 2 {
		if m[i] == "" {
			continue
		}
		digits := strings.Replace(m[i], ",", ".", 1)
		_, fraction, _ := strings.Cut(digits, ".")
		number, _ := strconv.ParseFloat(digits, 64) // The pattern admits only a number.
		return Size{number, len(fraction), map[byte]string{'b': "bytes", 'k': "KiB", 'm': "MiB", 'g': "GiB"}[m[i+1][0]]}
	}
	return Size{}
}

// related holds what users paste that names no request, and what each means.
var related = [][2]string{
	{"morethan1eb", "A request of more than 1 EB is a corrupt size, usually from gathering objects between processes, " +
		"and not from a convolution."},
	{"non-batch-splittable",
		"The warning says that PyTorch kept a sample past 2^31 elements from cuDNN, and used its own kernel."},
	{"slow_conv_", "A slow_conv kernel is PyTorch's own, so cuDNN was not called."},
	{"32-bitindexmath", "The error is a kernel's limit of 2^31 elements, not a lack of memory."},
	{"unabletofindavalidcudnnalgorithm",
		"The error means that no cuDNN algorithm could run, most often because no workspace fitted in the free memory."},
	{"unabletofindanengine",
		"The error means that no cuDNN plan could run, most often because no workspace fitted in the free memory."},
	{"cudnn_status_not_supported", "The error means that cuDNN refused a plan, not that memory ran out."},
	{"cudnn_status_", "The error is cuDNN's, and names no size, so no allocation can be matched with it."},
	{"allocationondevice", "The message names no size, so no allocation can be matched with it."},
	{"outofmemory", "The message names no size, so no allocation can be matched with it."},
}

// OOMs returns the messages in text that ask for different sizes, in order, each
// in its fullest copy. It returns at least one, or an error. A bare size is a request.
func OOMs(text string) ([]OOM, error) {
	text = squeeze(text)
	if size := find(bareSize, text[:min(len(text), 64)]); size.Known() {
		return []OOM{{Requested: size}}, nil
	}
	var list []OOM
	const longest, mostMessages = 1000, 64
	starts := anchor.FindAllStringIndex(text, -1)
	for i, at := range starts {
		end := min(at[0]+longest, len(text))
		if i+1 < len(starts) {
			end = min(end, starts[i+1][0])
		}
		o := readOOM(text[max(0, at[0]-80):at[0]], text[at[0]:end])
		if !o.Requested.Known() {
			continue
		}
		if same := slices.IndexFunc(list, func(p OOM) bool { return p.Requested == o.Requested }); same < 0 {
			list = append(list, o)
			if len(list) == mostMessages {
				break
			}
		} else if o.figures() > list[same].figures() {
			list[same] = o
		}
	}
	switch {
	case len(list) > 0:
		return list, nil
	case strings.Contains(text, "defaultcpuallocator"), strings.Contains(text, "mpsbackend"):
		return nil, input.Errorf("the message is about the memory of the host or of an Apple GPU, not of a CUDA device")
	}
	for _, r := range related {
		if strings.Contains(text, r[0]) {
			return []OOM{{Note: r[1]}}, nil
		}
	}
	return nil, input.Errorf(`found no out-of-memory message; it has the words "Tried to allocate" and a size`)
}

var applePool = regexp.MustCompile(`^triedtoallocate` + sizePattern + `on(?:private|shared)pool`)

// readOOM reads one message from its anchor on. before is what leads up to it.
func readOOM(before, text string) OOM {
	if strings.HasSuffix(before, "you") || applePool.MatchString(text) {
		return OOM{} // The host's allocator, or Apple's.
	}
	o := OOM{
		Requested: find(requested, text), Capacity: find(capacity, text), Allocated: find(allocated, text),
		Free: find(free, text), Allowed: find(allowed, text), Cached: find(unallocated, text).Bytes(),
		Unrounded: strings.HasPrefix(text, "would"),
	}
	if total := find(reserved, text); total.Known() && o.Allocated.Known() {
		o.Cached = max(0, total.Bytes()-o.Allocated.Bytes())
	}
	switch {
	case strings.Contains(text, "totalcapacity;"):
		o.Before = "2.1"
	case strings.Contains(text, "capacty"):
		o.From, o.Before = "2.1", "2.2"
	case strings.Contains(before, "torch.outofmemoryerror"):
		o.From = "2.4"
	case strings.Contains(before, "torch.cuda.outofmemoryerror"):
		o.Before = "2.4"
	case strings.Contains(text, "totalcapacityof"):
		o.From = "2.2"
	}
	if strings.Contains(before, "hipoutofmemory") {
		o.Note = "The message is from ROCm, which uses MIOpen and not cuDNN; " +
			"only the tensors and PyTorch's own buffers carry over."
	}
	return o
}

func (o OOM) figures() (n int) {
	for _, known := range []bool{o.Capacity.Known(), o.Allocated.Known(), o.Free.Known(), o.Cached > 0} {
		if known {
			n++
		}
	}
	return n
}
