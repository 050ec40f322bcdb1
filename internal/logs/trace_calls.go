package logs

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/conv"
)

// Limits on what is followed in a trace. Its kernels come after all its operators, so the calls must be held.
const (
	maxCalls     = 20_000
	maxOperators = 200_000 // inside those calls
	maxKernels   = 5000    // distinct names
	maxInCall    = 64      // launches, blocks or side operators that one call lists
)

// A tracedCall is one call of a convolution's operator, with what happened inside it.
type tracedCall struct {
	span
	// passes are those that it computes. places has their places in the log, and is nil if the trace has no shapes.
	passes []conv.Pass
	places []int
	// native is the operator of PyTorch's own that it called, such as "slow_conv_dilated3d", or "".
	native string

	launches []launch
	// isMerged is true if there were so many launches that those of one kernel were added up.
	isMerged bool
	// isLost is true if a limit kept some of its operators from being followed.
	isLost bool
	// weightGradAt is when PyTorch last made an empty tensor, which under cuDNN starts the weight gradient.
	// weightGradFrom is the correlation of the first launch after that. Both are 0 until they are seen.
	weightGradAt   float64
	weightGradFrom int64

	// asides are the operators inside it whose memory is no workspace.
	asides []span
	blocks []block
	// hasMemory is true if the trace shows it allocate at all.
	hasMemory bool
}

// A launch is one run of a kernel. Correlations rise in the order of launching.
type launch struct {
	*kernel
	microseconds float64
	correlation  int64
}

// A block is one allocation on the GPU.
type block struct {
	at      float64
	address uint64
	bytes   int64
	isFreed bool // before the call ended
}

// An activity is any event of a trace, as far as it tells what a call did.
type activity struct {
	Name     string         `json:"name"`
	Category string         `json:"cat"`
	Thread   jsontext.Value `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Args     struct {
		Correlation int64  `json:"correlation"`
		Bytes       int64  `json:"Bytes"`
		Address     uint64 `json:"Addr"`
		DeviceType  int    `json:"Device Type"`
	} `json:"args"`
}

// A follower gives each event of one trace to the call that it belongs to. An operator, a launch or an allocation
// belongs by its thread and time. A kernel runs later, and names its operator by an "External id".
type follower struct {
	tally    *tally
	calls    []*tracedCall // of this trace and those before it
	byThread map[string][]*tracedCall
	byID     map[int64]*tracedCall
	kernels  map[string]*kernel
	isROCm   bool
}

func newFollower(t *tally) *follower {
	return &follower{tally: t, byThread: map[string][]*tracedCall{}, byID: map[int64]*tracedCall{},
		kernels: map[string]*kernel{}}
}

// startTrace forgets the last trace's clock and numbers, which a trace that is joined to it uses again.
func (f *follower) startTrace() {
	clear(f.byThread)
	clear(f.byID)
}

// threadName is the same for a number and for a string with that number, which old releases mix.
func threadName(tid jsontext.Value) string { return strings.Trim(string(tid), `"`) }

// follow starts on a call, which event describes.
func (f *follower) follow(c *tracedCall, thread string, event []byte) {
	const mostThreads = 32 // Each is searched for every event.
	if len(f.calls) == maxCalls || len(f.byID) >= maxOperators || len(f.byThread) > mostThreads {
		f.tally.warn(fmt.Sprintf("only its first %d calls of convolutions are timed", len(f.calls)))
		return
	}
	f.calls = append(f.calls, c)
	list := f.byThread[thread]
	f.byThread[thread] = slices.Insert(list, startingAfter(list, c.start), c)
	if id, hasID := externalID(event); hasID {
		f.byID[id] = c
	}
}

func startingAfter(calls []*tracedCall, time float64) int {
	return sort.Search(len(calls), func(i int) bool { return calls[i].start > time })
}

// callAt returns the call that a thread was in at a time, or nil.
func callAt(calls []*tracedCall, time float64) *tracedCall {
	if i := startingAfter(calls, time); i > 0 && calls[i-1].has(time) {
		return calls[i-1]
	}
	return nil
}

// numberAt returns the number after a key, which is given with its quotes. It spares most events being decoded.
func numberAt(event []byte, key string) (float64, bool) {
	_, rest, _ := bytes.Cut(event, []byte(key))
	rest = bytes.TrimLeft(rest, ": \t\r\n")
	number, err := strconv.ParseFloat(string(rest[:max(bytes.IndexAny(rest, ",} \t\r\n"), 0)]), 64)
	return number, err == nil
}

func externalID(event []byte) (int64, bool) {
	id, hasID := numberAt(event, `xternal id"`) // Its first letter was once lower case.
	return int64(id), hasID && id > 0
}

// take is given every event but those that start a call.
func (f *follower) take(event []byte) {
	id, hasID := externalID(event)
	launcher := f.byID[id]
	isInside := false
	if time, hasTime := numberAt(event, `"ts"`); hasTime {
		for _, calls := range f.byThread {
			isInside = isInside || callAt(calls, time) != nil
		}
	}
	var a activity
	if launcher == nil && !isInside || json.Unmarshal(event, &a, lenientJSON) != nil {
		return
	}
	c := callAt(f.byThread[threadName(a.Thread)], a.Start)
	switch category := strings.ToLower(a.Category); {
	case slices.Contains([]string{"kernel", "gpu_memset", "gpu_memcpy", "memset", "memcpy"}, category):
		if launcher != nil && a.Duration > 0 && a.Duration < 1e12 {
			launcher.launched(launch{f.kernel(a.Name), a.Duration, a.Args.Correlation})
		}
	case c == nil:
	case a.Name == "[memory]":
		c.allocated(&a)
	case a.Args.Correlation > 0:
		if c.weightGradAt > 0 && a.Start >= c.weightGradAt {
			c.weightGradFrom = min(cmp.Or(c.weightGradFrom, a.Args.Correlation), a.Args.Correlation)
		}
	case hasID && !slices.Contains(views, a.Name):
		f.isROCm = f.isROCm || strings.HasPrefix(a.Name, "aten::miopen_")
		c.called(&a)
		if c.isLost = len(f.byID) >= maxOperators; !c.isLost {
			f.byID[id] = c
		}
	}
}

func (f *follower) kernel(name string) *kernel {
	k := f.kernels[name]
	if k == nil {
		k = newKernel(name)
		if len(f.kernels) < maxKernels && len(name) < 4096 {
			f.kernels[name] = k
		}
	}
	return k
}

var (
	// views launch nothing. PyTorch's own convolutions make several for each sample.
	views = strings.Fields("aten::select aten::as_strided aten::view aten::narrow aten::slice aten::transpose")
	// asideOperators copy a tensor, or sum the bias's gradient.
	asideOperators = strings.Fields("aten::contiguous aten::clone aten::to aten::sum")
	// nativeOperators are PyTorch's own convolutions, as records name them.
	nativeOperators = strings.Fields("slow_conv2d slow_conv3d slow_conv_dilated2d slow_conv_dilated3d " +
		"slow_conv_transpose2d slow_conv_transpose3d conv_depthwise2d conv_depthwise3d")
)

// called notes an operator inside the call.
func (c *tracedCall) called(a *activity) {
	if i := slices.IndexFunc(nativeOperators, func(name string) bool { return strings.Contains(a.Name, name) }); i >= 0 {
		c.native = nativeOperators[i]
	}
	switch {
	case c.isAside(a.Start):
	case a.Name == "aten::empty":
		c.weightGradAt = a.Start
	case slices.Contains(asideOperators, a.Name) && len(c.asides) < maxInCall:
		c.asides = append(c.asides, span{a.Start, a.Start + a.Duration})
	}
}

func (c *tracedCall) isAside(time float64) bool {
	return slices.ContainsFunc(c.asides, func(s span) bool { return s.has(time) })
}

func (c *tracedCall) launched(l launch) {
	if len(c.launches) < maxInCall {
		c.launches = append(c.launches, l)
		return
	}
	c.isMerged = true
	switch i := slices.IndexFunc(c.launches, func(known launch) bool { return known.name == l.name }); {
	case i >= 0:
		c.launches[i].microseconds += l.microseconds
	case len(c.launches) < 4*maxInCall:
		c.launches = append(c.launches, l)
	default:
		c.isLost = true
	}
}

// allocated notes an allocation or a free.
func (c *tracedCall) allocated(a *activity) {
	const cuda = 1
	if a.Args.DeviceType != cuda {
		return
	}
	c.hasMemory = true
	if a.Args.Bytes > 0 && !c.isAside(a.Start) {
		if len(c.blocks) == maxInCall { // The last are kept, since cudnn.benchmark's winner runs last.
			c.blocks = slices.Delete(c.blocks, 0, 1)
		}
		c.blocks = append(c.blocks, block{at: a.Start, address: a.Args.Address, bytes: a.Args.Bytes})
	}
	for i, b := range slices.Backward(c.blocks) {
		if !b.isFreed && b.bytes == -a.Args.Bytes && b.address == a.Args.Address {
			c.blocks[i].isFreed = true
			break
		}
	}
}
