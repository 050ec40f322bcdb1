package torch

import (
	"math"
	"slices"
)

// A span is a range of cuDNN versions as ordinals, from the first up to but
// without the second. The zero span is empty.
type span struct{ from, below int }

func (s span) has(version int) bool { return s.from <= version && version < s.below }

const (
	cudnn930  = 9_003_000
	cudnn980  = 9_008_000
	cudnn9101 = 9_010_001
	cudnn9150 = 9_015_000
	noEnd     = math.MaxInt32
)

// How a depthwise convolution too large for the native kernel is found.
const (
	hugeDepthwiseIgnored = iota
	hugeDepthwiseBySample
	hugeDepthwiseByTensor
)

// rules hold all that differs between releases. testdata/README.md says how each is known.
type rules struct {
	legacyAPI    bool
	seesLoaded   bool // version tests use the loaded cuDNN, not the one built against
	limitLifted  span // where a sample above 2³¹−1 elements may go to cuDNN
	half3DVetoed span // where 16-bit 3d convolutions are kept from cuDNN

	deterministicDilationVetoed bool

	hugeDepthwise     int
	hugeDepthwiseBug  span // where a huge channels-last one is kept from cuDNN
	depthwiseLastFree bool // channels-last depthwise skips the vetoes

	lateGradientCopy bool // the output gradient is converted by the layout that it suggests, and made dense for each pass

	addsInPlace   bool    // autograd adds a gradient into one that nothing else holds
	replicateBF16 bool    // replicate padding takes bf16
	reflect1DGrid [2]bool // 1d reflect padding takes over 65535 channels or samples: forward, backward
	replicate1D64 bool    // 1d replicate padding has 64-bit indices

	errata []erratum

	readsAllocConf bool // the allocator also reads PYTORCH_ALLOC_CONF

	cublas, cublasLt    lifetime // of their workspaces
	oneRowSkipsCuBLASLt bool
	cublasLarge         []int // compute capabilities, as majors, where cuBLAS's is the larger size
}

var bareRules = &rules{}

// releases is the history of the rules: each entry changes what the one before it left.
var releases = accumulate([]change{
	{"1.13.0", "8.5.0", func(r *rules) {
		r.legacyAPI, r.deterministicDilationVetoed = true, true
		r.cublasLt = perCall
	}},
	{"1.13.1", "8.5.0", nil},
	{"2.0.0", "8.5.0", func(r *rules) {
		r.legacyAPI, r.addsInPlace = false, true
		r.cublas, r.cublasLarge = kept, []int{9}
	}},
	{"2.0.1", "8.5.0", nil},
	{"2.1.0", "8.9.2", func(r *rules) { r.lateGradientCopy = true }},
	{"2.1.1", "8.9.2", nil},
	{"2.1.2", "8.9.2", nil},
	{"2.2.0", "8.9.2", func(r *rules) { r.replicateBF16 = true }},
	{"2.2.1", "8.9.2", nil},
	{"2.2.2", "8.9.2", nil},
	{"2.3.0", "8.9.2", nil},
	{"2.3.1", "8.9.2", nil},
	{"2.4.0", "9.1.0", func(r *rules) { r.replicate1D64 = true }},
	{"2.4.1", "9.1.0", nil},
	{"2.5.0", "9.1.0", func(r *rules) { r.limitLifted = span{cudnn930, noEnd} }},
	{"2.5.1", "9.1.0", nil},
	{"2.6.0", "9.1.0", nil},
	{"2.7.0", "9.5.1", nil},
	{"2.7.1", "9.5.1", nil},
	{"2.8.0", "9.10.2", func(r *rules) {
		r.deterministicDilationVetoed, r.hugeDepthwise = false, hugeDepthwiseBySample
	}},
	{"2.9.0", "9.10.2", func(r *rules) {
		r.half3DVetoed, r.depthwiseLastFree = span{cudnn980, noEnd}, true
		r.hugeDepthwise, r.hugeDepthwiseBug = hugeDepthwiseByTensor, span{cudnn9101, noEnd}
		r.cublasLt = kept
	}},
	{"2.9.1", "9.10.2", func(r *rules) { r.seesLoaded, r.half3DVetoed.below = true, cudnn9150 }},
	{"2.10.0", "9.10.2", func(r *rules) {
		r.half3DVetoed, r.hugeDepthwiseBug.below = span{}, cudnn9150
		r.errata, r.reflect1DGrid[0] = errataOf210, true
		r.oneRowSkipsCuBLASLt, r.readsAllocConf = true, true
	}},
	{"2.11.0", "9.19.0", func(r *rules) { r.oneRowSkipsCuBLASLt = false }},
	{"2.12.0", "9.20.0", func(r *rules) { r.cublasLarge, r.cublasLt = []int{9, 10, 12}, notAllocated }},
	{"2.12.1", "9.20.0", nil},
	{"2.13.0", "9.20.0", func(r *rules) { r.reflect1DGrid[1] = true }},
	{"2.14.0", "9.24.0", func(r *rules) {
		r.errata = slices.Concat(r.errata, errataOf214)
		r.cublasLarge = []int{9, 10, 11, 12}
	}},
	{"2.14.1", "9.24.0", nil},
	{"2.15.0", "9.26.0", func(r *rules) { r.cublas, r.cublasLt = perCall, perCall }},
	{"2.16.0", "9.28.1", nil},
})

// olderBuilds lists the default wheels that were built against an older cuDNN than they ship.
var olderBuilds = map[string]string{"2.8.0": "9.8.0", "2.9.0": "9.8.0"}

type change struct {
	version, cudnn string
	apply          func(*rules)
}

func accumulate(changes []change) []Release {
	var list []Release
	var state rules
	for _, c := range changes {
		if c.apply != nil {
			c.apply(&state)
		}
		own := state
		list = append(list, Release{
			Version: c.version, CuDNN: c.cudnn, LegacyAPI: own.legacyAPI,
			rules: &own, olderBuild: olderBuilds[c.version],
		})
	}
	return list
}
