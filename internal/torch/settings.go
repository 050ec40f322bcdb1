package torch

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
)

// settings are those of the caching allocator, in bytes.
type settings struct {
	expandable   bool
	largeSegment int64 // for a block between smallSize and minLargeAlloc, and the page of the large pool
	maxSplit     int64 // a block of this size is oversize: it is never split
	maxOversize  int64 // an oversize block serves a request that is smaller by less than this; 0 for largeSegment
	// divisions says into how many steps sizes are rounded between two powers of two, from 1 MiB up.
	divisions [16]int64
	// restOverlaps is set where the ">" of a list of divisions also replaces the entry before it.
	restOverlaps bool
	oneDivision  bool // one division turns all rounding off; later releases ignore it

	gcThreshold float64
	fraction    float64 // of the GPU's memory that the process may reserve
}

var defaultSettings = settings{largeSegment: 20 * units.MiB, maxSplit: math.MaxInt64, fraction: 1}

// An option is one key of PYTORCH_CUDA_ALLOC_CONF.
type option struct {
	since string // the first release that has it
	// set is nil for an option that has no bearing on the GPU's memory.
	set func(s *settings, value string) error
}

// errNotReplayed is for a value that PyTorch takes, and the ledger does not follow.
var errNotReplayed = errors.New("not replayed")

var options = map[string]option{
	"max_split_size_mb":            {"1.13.0", func(s *settings, v string) error { return setSize(&s.maxSplit, v, 20) }},
	"roundup_power2_divisions":     {"1.13.0", setDivisions},
	"garbage_collection_threshold": {"1.13.0", setThreshold},
	"backend":                      {"2.0.0", checkBackend},
	"expandable_segments":          {"2.1.0", setExpandable},
	"max_non_split_rounding_mb":    {"2.6.0", func(s *settings, v string) error { return setSize(&s.maxOversize, v, 20) }},
	"per_process_memory_fraction":  {"2.10.0", setFraction},
	"large_segment_size_mb":        {"2.11.0", setLargeSegment},

	"expandable_segments_reserve":          {"2.16.0", func(*settings, string) error { return errNotReplayed }},
	"expandable_segments_reserve_by_class": {"2.16.0", func(*settings, string) error { return errNotReplayed }},

	"release_lock_on_cudamalloc":        {since: "2.2.0"},
	"pinned_use_cuda_host_register":     {since: "2.2.0"},
	"pinned_num_register_threads":       {since: "2.2.0"},
	"pinned_use_background_threads":     {since: "2.6.0"},
	"graph_capture_record_stream_reuse": {since: "2.9.0"},
	"pinned_reserve_segment_size_mb":    {since: "2.10.0"},
	"pinned_free_catch_all":             {since: "2.16.0"},
	"pinned_max_cached_size_mb":         {since: "2.16.0"},
	"pinned_max_round_threshold_mb":     {since: "2.16.0"},
	"throw_on_cudamalloc_oom":           {since: "2.16.0"},
}

func setSize(size *int64, value string, least int64) error {
	mebibytes, err := strconv.ParseInt(value, 10, 64)
	if err != nil || mebibytes < least {
		return fmt.Errorf("must be a whole number of MiB, at least %d", least)
	}
	*size = units.Mul(mebibytes, units.MiB)
	return nil
}

func setLargeSegment(s *settings, value string) error { return setSize(&s.largeSegment, value, 11) }

func setExpandable(s *settings, value string) error {
	if value != "True" && value != "False" {
		return errors.New("must be True or False")
	}
	s.expandable = value == "True"
	return nil
}

func setThreshold(s *settings, value string) error {
	share, err := strconv.ParseFloat(value, 64)
	if err != nil || !(share > 0 && share < 1) {
		return errors.New("must be above 0 and below 1")
	}
	s.gcThreshold = share
	return nil
}

func setFraction(s *settings, value string) error {
	share, err := strconv.ParseFloat(value, 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return errors.New("must be from 0 to 1")
	}
	s.fraction = share
	return nil
}

func checkBackend(_ *settings, value string) error {
	switch value {
	case "native":
		return nil
	case "cudaMallocAsync":
		return errNotReplayed
	}
	return errors.New("must be native or cudaMallocAsync")
}

// setDivisions reads one number for all sizes, or a list such as [256:1,512:2,>:8]. There a number holds from
// its size in MiB to twice that, the first also for all below, and that of ">" for all above the size before it.
func setDivisions(s *settings, value string) error {
	list, isList := strings.CutPrefix(value, "[")
	if !isList {
		list = ">:" + value
	}
	var divisions [len(s.divisions)]int64
	last, isFirst := 0, true
	for entry := range strings.SplitSeq(strings.TrimSuffix(list, "]"), ",") {
		size, count, _ := strings.Cut(entry, ":")
		steps, stepsErr := strconv.ParseUint(count, 10, 31)
		mebibytes, sizeErr := strconv.ParseUint(size, 10, 63)
		if stepsErr != nil || bits.OnesCount64(steps) > 1 ||
			size != ">" && (sizeErr != nil || bits.OnesCount64(mebibytes) != 1) {
			return errors.New("must be a power of two, or a list of them such as [256:1,512:2,>:8]")
		}
		from, to := last, len(divisions)-1
		if size != ">" {
			last = min(bits.Len64(mebibytes)-1, to)
			from, to = last, last
		} else if !s.restOverlaps {
			from++
		}
		if isFirst {
			from, isFirst = 0, false
		}
		for i := from; i <= to; i++ {
			divisions[i] = int64(steps)
		}
	}
	s.divisions = divisions
	return nil
}

const settingPattern = `(\w+):([\w.]+|\[[\w.:,>]*\])`

var (
	oneSetting    = regexp.MustCompile(settingPattern)
	allocatorText = regexp.MustCompile(`^(` + settingPattern + `(,|$))+$`)
)

// NormalizeAllocator checks a value of PYTORCH_CUDA_ALLOC_CONF, and returns it as records hold it.
// It lets an unknown key pass, which a later release may have.
func NormalizeAllocator(text string) (string, error) {
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), ""), ",")
	if !allocatorText.MatchString(text) {
		return "", usererr.Errorf("%q is no list of settings such as expandable_segments:True", phrase.Clip(text))
	}
	for _, pair := range oneSetting.FindAllStringSubmatch(text, -1) {
		set := options[pair[1]].set
		if set == nil {
			continue
		}
		err := set(new(settings), pair[2])
		if err != nil && !errors.Is(err, errNotReplayed) {
			return "", usererr.Errorf("%s %v, not %s", pair[1], err, phrase.Clip(pair[2]))
		}
	}
	return text, nil
}

// readSettings returns the allocator's settings in an environment, and a warning for each that is left out.
func readSettings(env *Env) (*settings, warning.List) {
	if env.Allocator == "" {
		return &defaultSettings, nil
	}
	var warnings warning.List
	if env.Release.Bare() {
		warnings.Add(warning.OptionIgnored, "bare cuDNN has no caching allocator, so %s is ignored", env.Allocator)
		return &defaultSettings, warnings
	}
	s := defaultSettings
	s.restOverlaps = !env.Release.rules.readsAllocConf // The same parser brought both.
	s.oneDivision = ordinal(env.Release.Version) < ordinal("2.4.0")
	for _, pair := range oneSetting.FindAllStringSubmatch(env.Allocator, -1) {
		key, value := pair[1], pair[2]
		switch o, known := options[key]; {
		case !known || ordinal(env.Release.Version) < ordinal(o.since):
			warnings.Add(warning.AllocatorIgnored, "PyTorch %s lacks the allocator's setting %s, and would raise an error; "+
				"it is ignored here", env.Release.Version, key)
		case o.set != nil && o.set(&s, value) != nil:
			warnings.Add(warning.AllocatorIgnored, "the allocator's setting %s is not replayed, and is ignored", pair[0])
		}
	}
	tooSmall := s.maxSplit == defaultSettings.largeSegment && !env.Release.rules.readsAllocConf
	clashes := s.maxSplit != defaultSettings.maxSplit && s.expandable && ordinal(env.Release.Version) < ordinal("2.5.0")
	if tooSmall || clashes {
		s.maxSplit = defaultSettings.maxSplit
		warnings.Add(warning.AllocatorIgnored, "PyTorch %s can raise an error for max_split_size_mb in %s; "+
			"it is ignored here", env.Release.Version, env.Allocator)
	}
	if s.fraction < 1 && env.Total == 0 {
		s.fraction = 1
		warnings.Add(warning.AllocatorIgnored,
			"the allocator's setting per_process_memory_fraction is ignored; give that limit as --memory")
	}
	return &s, warnings
}

// round returns the size of the block for a request.
func (s *settings) round(bytes int64) int64 {
	const mebibyteBits = 20
	exponent := bits.Len64(uint64(bytes)) - 1
	steps := s.divisions[min(max(exponent-mebibyteBits, 0), len(s.divisions)-1)]
	if steps == 1 && s.oneDivision {
		return max(bytes, minBlock)
	}
	if steps > 1 && bytes > minBlock*steps {
		return roundUp(bytes, 1<<exponent/steps)
	}
	return roundUp(bytes, minBlock)
}

// segment returns what the driver is asked for, for a block of this size.
func (s *settings) segment(size int64) int64 {
	switch {
	case size <= 0:
		return 0
	case size <= smallSize:
		return smallSegment
	case size < minLargeAlloc:
		return s.largeSegment
	}
	return roundUp(size, largeRounding)
}

// request returns the size that PyTorch reports after "Tried to allocate" for a buffer of so many bytes.
func (s *settings) request(bytes int64) int64 { return s.segment(s.round(bytes)) }

// splits reports whether what a block of this size leaves over becomes a block. If not, it is charged to the request.
func (s *settings) splits(size, remainder int64) bool {
	if size <= smallSize || s.expandable {
		return remainder >= minBlock
	}
	return remainder > smallSize && size < s.maxSplit
}
