package errlog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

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

// An OOM is a message that memory ran out, which names the request.
type OOM struct {
	Requested, Capacity, Allocated, Free Size
	// Cached is what PyTorch holds without having allocated it, in bytes, or 0.
	Cached int64
	// Allowed is what a memory fraction leaves of the capacity.
	Allowed Size
	// Process is all that the failing process has in use, and Others what other processes have.
	// Each is in bytes, and 0 if the message does not tell.
	Process, Others int64
	// Unrounded is set for allocators that print a request as it was made, such as the asynchronous one.
	Unrounded bool
	// Recovered is set for a warning: PyTorch went on to free its cache, or to try another plan.
	Recovered bool
	// From and Before bound the PyTorch releases that are thought to word it so. Either may be "".
	From, Before string
	// Call is where the message's traceback ends.
	Call Call
}

const sizePattern = `(\d{1,18}(?:[.,]\d{1,6})?)(bytes|[kmg]i?b)`

func sized(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(strings.Join(patterns, "|"), "SIZE", sizePattern))
}

var (
	// anchor finds where a message starts. The asynchronous allocator's may be pasted without its first line.
	anchor = regexp.MustCompile(`triedtoallocate|currentlyallocated:|requestedsize:|tryingtoallocate|` +
		`wouldexceedallowedmemory\.?\(?(?:outofmemory\))?(?:currentlyallocated:)?`)
	bareSize    = sized(`^SIZE$`)
	requested   = sized(`^(?:tried|trying)toallocateSIZE`, `requested(?:size)?:SIZE`)
	capacity    = sized(`SIZEtotalcapacity`, `totalcapaci?tyofSIZE`, `devicelimit:SIZE`)
	allocated   = sized(`SIZEalreadyallocated`, `SIZEisallocatedbypytorch`, `currentlyallocated:SIZE`)
	free        = sized(`SIZE(?:is)?free(?:[;.,)]|$)`, `free\(accordingtocuda\):SIZE`)
	allowed     = sized(`SIZEallowed[;.,]`, `memoryfraction\):SIZE`)
	reserved    = sized(`SIZEreservedintotal`)
	unallocated = sized(`SIZEisreservedbypytorch`, `SIZEcached`)
	thisProcess = sized(`thisprocesshasSIZE`)
	anyProcess  = sized(`process\d+hasSIZE`)
	// The allocator's warning gives these in bytes, with no unit.
	freeAndTotal = regexp.MustCompile(`^tryingtoallocate\d+bytes\(free:(\d{1,18}),total:(\d{1,18})\)`)
	notOnGPU     = sized(`^triedtoallocateSIZEon(?:private|shared)pool`)
)

func find(pattern *regexp.Regexp, text string) Size {
	m := pattern.FindStringSubmatch(text)
	for i := 1; i < len(m); i += 2 {
		if m[i] != "" {
			return sizeOf(m[i], m[i+1])
		}
	}
	return Size{}
}

// sizeOf returns the size of what sizePattern matched.
func sizeOf(digits, unit string) Size {
	digits = strings.Replace(digits, ",", ".", 1)
	_, fraction, _ := strings.Cut(digits, ".")
	number, _ := strconv.ParseFloat(digits, 64) // The pattern admits only a number.
	return Size{number, len(fraction), map[byte]string{'b': "bytes", 'k': "KiB", 'm': "MiB", 'g': "GiB"}[unit[0]]}
}

// readOOMs returns the messages in compact text that ask for different sizes, in order, each in its
// fullest copy. Warnings count only where there is no error. A bare size is a request.
func readOOMs(text string) []OOM {
	if size := find(bareSize, text[:min(len(text), 64)]); size.Known() {
		return []OOM{{Requested: size}}
	}
	var failures, warnings []OOM
	const longest = 2000 // It may list a dozen processes.
	starts := anchor.FindAllStringIndex(text, -1)
	for i, at := range starts {
		end := min(at[0]+longest, len(text))
		if i+1 < len(starts) {
			end = min(end, starts[i+1][0])
		}
		o := readOOM(text[max(0, at[0]-100):at[0]], text[at[0]:end])
		switch {
		case !o.Requested.Known():
		case o.Recovered:
			warnings = withMessage(warnings, o)
		default:
			o.Call = failingCall(text, at[0])
			failures = withMessage(failures, o)
		}
		if len(failures) == mostMessages {
			break
		}
	}
	if len(failures) == 0 {
		return warnings
	}
	return failures
}

const mostMessages = 64

// withMessage adds a message to a list, or completes the one there that has its request.
func withMessage(list []OOM, o OOM) []OOM {
	same := slices.IndexFunc(list, func(other OOM) bool { return other.Requested == o.Requested })
	if same < 0 {
		return append(list, o)[:min(len(list)+1, mostMessages)]
	}
	call := cmp.Or(list[same].Call, o.Call)
	if o.figures() > list[same].figures() {
		list[same] = o
	}
	list[same].Call = call
	return list
}

// readOOM reads one message from its anchor on. before is what leads up to it.
func readOOM(before, text string) OOM {
	if strings.HasSuffix(before, "you") || notOnGPU.MatchString(text) {
		return OOM{} // It is the host's allocator, or Apple's.
	}
	o := OOM{
		Requested: find(requested, text), Capacity: find(capacity, text), Allocated: find(allocated, text),
		Free: find(free, text), Allowed: find(allowed, text), Cached: find(unallocated, text).Bytes(),
		Unrounded: !strings.HasPrefix(text, "tried"),
		Recovered: strings.Contains(before, "planfailedwithanoutofmemoryerror") ||
			strings.Contains(text[:min(len(text), 120)], "thecallerindicatesthatthisisnotafailure"),
	}
	if strings.HasPrefix(text, "trying") && strings.Contains(before, "failedwithoomondevice") {
		o.Recovered, o.Unrounded, o.From = true, false, "2.13"
		if m := freeAndTotal.FindStringSubmatch(text); m != nil {
			o.Free, o.Capacity = sizeOf(m[1], "bytes"), sizeOf(m[2], "bytes")
		}
		return o
	}
	if strings.HasPrefix(text, "trying") && !strings.Contains(before, "outofmemory") {
		return OOM{} // Any program may say so. TensorFlow and JAX say what ran out.
	}
	if o.Capacity.Known() && o.Allowed.Bytes() >= o.Capacity.Bytes() {
		o.Allowed = Size{} // The asynchronous allocator prints a limit even if none is set.
	}
	if total := find(reserved, text); total.Known() && o.Allocated.Known() {
		o.Cached = max(0, total.Bytes()-o.Allocated.Bytes())
	}
	o.readProcesses(text)
	o.From, o.Before = releasesOfWording(before, text)
	return o
}

// readProcesses reads what each process on the card has in use.
func (o *OOM) readProcesses(text string) {
	// On Windows the driver gives no figure, and PyTorch prints the largest 64-bit number.
	isReal := func(bytes int64) bool { return bytes <= o.Capacity.Bytes() }
	var listed []int64
	for _, m := range anyProcess.FindAllStringSubmatch(text, -1) {
		if bytes := sizeOf(m[1], m[2]).Bytes(); isReal(bytes) {
			listed = append(listed, bytes)
		}
	}
	own := find(thisProcess, text)
	if own.Known() && isReal(own.Bytes()) {
		o.Process = own.Bytes()
	}
	if !own.Known() {
		// In a container the driver knows the process by another number, so it is listed as if it were
		// another. It is the smallest that could hold what PyTorch has.
		slices.Sort(listed)
		i, _ := slices.BinarySearch(listed, (o.Allocated.Bytes()+o.Cached)/100*99)
		if i == len(listed) || !o.Allocated.Known() {
			return
		}
		o.Process = listed[i]
		listed = slices.Delete(listed, i, i+1)
	}
	for _, bytes := range listed {
		o.Others = min(o.Others+bytes, o.Capacity.Bytes())
	}
}

// releasesOfWording bounds the releases of PyTorch that word a message so.
func releasesOfWording(before, text string) (from, below string) {
	switch {
	case strings.Contains(text, "totalcapacity;"):
		return "", "2.1"
	case strings.Contains(text, "capacty"):
		return "2.1", "2.2"
	case strings.Contains(before, "torch.outofmemoryerror"):
		return "2.4", ""
	case strings.Contains(before, "torch.cuda.outofmemoryerror"):
		return "", "2.4"
	case strings.Contains(text, "totalcapacityof"):
		return "2.2", ""
	}
	return "", ""
}

func (o OOM) figures() (n int) {
	for _, known := range []bool{o.Capacity.Known(), o.Allocated.Known(), o.Free.Known(), o.Cached > 0} {
		if known {
			n++
		}
	}
	return n
}
