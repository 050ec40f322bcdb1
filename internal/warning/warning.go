// Package warning carries warnings and doubts from where they arise to where they are shown.
//
// A warning is something to know before trusting a figure. A doubt is a reason why a verdict may be wrong, and so
// stops a gate from passing. Code that finds either adds it to a [List], with a [Code], so that no logic has to read
// its sentence. An answer embeds [Notes], which takes in the lists and gives the JSON keys "warnings" and "unchecked".
package warning

// A Code names a kind of warning. Records keep it, so a released one never changes.
type Code = string

// Other is the code of a warning or doubt that no logic asks about, and that no record keeps.
const Other Code = ""

// The codes. docs/reference/records.md lists them.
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
	VariableApplied  Code = "variable-applied"
	VariableIgnored  Code = "variable-ignored"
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
	VariableIgnored:  Plans,
}

// ReachOf returns what a code leaves unchecked. A substitute or a missing cuDNN
// has no reach here, since a record's own keys tell of those in every format.
func ReachOf(code Code) Reach { return reaches[code] }
