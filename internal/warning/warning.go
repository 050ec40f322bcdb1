// Package warning gives each warning a code, so that verdicts never have to read its sentence.
package warning

import (
	"fmt"
	"slices"
)

// A Code names a kind of warning. Records keep it, so a released one never changes.
type Code = string

// The codes. docs/records.md explains each.
const (
	RulesAssumed     Code = "rules-assumed"
	DeviceAssumed    Code = "device-assumed"
	CuDNNSubstituted Code = "cudnn-substituted"
	CuDNNMissing     Code = "cudnn-missing"
	CardUnsupported  Code = "card-unsupported"
	CardTooNew       Code = "card-too-new"
	LegacyAPI        Code = "legacy-api"
	NVRTCMissing     Code = "nvrtc-missing"
	EnginesDropped   Code = "engines-dropped"
	RuntimeCompiled  Code = "runtime-compiled"
	CuBLASLtScratch  Code = "cublaslt-scratch"
	KnownFault       Code = "known-fault"
	NoPlanFits       Code = "no-plan-fits"
	SizeOverflow     Code = "size-overflow"
	LogDiffers       Code = "log-differs"
	LogIncomplete    Code = "log-incomplete"
	LayoutIgnored    Code = "layout-ignored"
	Throttled        Code = "throttled"
	SharedGPU        Code = "shared-gpu"
	WrongResults     Code = "wrong-results"
	NVMLMissing      Code = "nvml-missing"
	OptionIgnored    Code = "option-ignored"
	AllocatorSet     Code = "allocator-set"
	AllocatorIgnored Code = "allocator-ignored"
	PlanPassedOver   Code = "plan-passed-over"
	RulesDiffer      Code = "rules-differ"
	RoundedMessage   Code = "rounded-message"
	RunIncomplete    Code = "run-incomplete"
)

// A Reach says how much of a record a warning leaves unchecked.
type Reach int

// The reaches.
const (
	Nothing    Reach = iota
	Plans            // whatever cuDNN decides
	Everything       // PyTorch's choice of back end too
)

var reaches = map[Code]Reach{
	RulesAssumed:     Everything,
	AllocatorIgnored: Everything,
	CardUnsupported:  Plans,
	CardTooNew:       Plans,
	LegacyAPI:        Plans,
	LogDiffers:       Plans,
	LogIncomplete:    Everything,
	NVRTCMissing:     Plans,
	EnginesDropped:   Plans,
}

// ReachOf returns what a code leaves unchecked. A substitute or a missing cuDNN
// has no reach here, since a record's own keys tell of those in every format.
func ReachOf(code Code) Reach { return reaches[code] }

// A Warning is something to know before trusting a figure.
type Warning struct {
	Code Code
	Text string
}

// New returns a warning whose text is formatted as by fmt.Sprintf.
func New(code Code, format string, args ...any) Warning {
	return Warning{code, fmt.Sprintf(format, args...)}
}

// A List holds distinct warnings in the order that they came. The zero List is empty.
type List []Warning

// Add appends a warning, formatted as by fmt.Sprintf, unless the list has it.
func (l *List) Add(code Code, format string, args ...any) { l.Join(New(code, format, args...)) }

// Join appends the warnings that the list lacks. It never writes into an array that another List shares.
func (l *List) Join(more ...Warning) {
	for _, w := range more {
		if !slices.Contains(*l, w) {
			*l = append(slices.Clip(*l), w)
		}
	}
}

// Split returns the texts and the codes, as records hold them. Both are nil for an empty list.
func (l List) Split() (texts, codes []string) {
	for _, w := range l {
		texts, codes = append(texts, w.Text), append(codes, w.Code)
	}
	return texts, codes
}
