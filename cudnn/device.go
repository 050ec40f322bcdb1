package cudnn

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/lostconfigs"
)

// A Device is a GPU that cuDNN plans for: a described one, or a live one.
type Device struct {
	own        scope
	properties descriptor // of a described device
	live       *handle    // of a live one
	// knobRoom is where a described device reads every plan's knobs, which saves a tenth of planning.
	knobRoom      []descriptor
	cublasLtUsers map[engineID]bool // of the engines met so far
}

// createDevice creates the descriptor of a device's properties. cuDNN 9.10.0 alone gives its type
// another number, since its header puts two new types before it.
func (s *scope) createDevice() descriptor {
	if s.api.release == 91000 {
		return s.create(deviceDescriptor + 2)
	}
	return s.create(deviceDescriptor)
}

// Describe returns a device that exists only as a description: the JSON of
// CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION. It needs cuDNN 9.8 or later.
// cuDNN also answers for GPUs that it does not support, with generic engines.
//
// Describe one model of card in a process: cuDNN applies what it learns of the first to any other.
func (l *Library) Describe(properties []byte) (*Device, error) {
	if l.api.release < 90800 {
		return nil, fmt.Errorf("cuDNN %s cannot plan without a GPU; 9.8 and later can", l.Version())
	}
	d := &Device{own: scope{api: l.api}, cublasLtUsers: map[engineID]bool{}}
	d.properties = d.own.createDevice()
	set(&d.own, d.properties, attrDeviceJSON, typeChar, properties...)
	d.own.finalize(d.properties)
	d.knobRoom = d.own.several(knobDescriptor, mostKnobs)
	if err := d.own.err("cuDNN refused the device's description"); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close frees what cuDNN holds for the device. Close its kernels first.
func (d *Device) Close() {
	d.own.close()
	if d.live != nil {
		d.live.close()
		d.live = nil
	}
}

// Ranking yields the plans for a problem in the order that PyTorch tries them:
// heuristic mode A, then FALLBACK, each plan once. It leaves out those that do
// not build, that narrow their inputs, or that the problem forbids. It yields
// nothing for a problem that cuDNN does not support. Some may be [Plan.Lost].
//
// The first plan costs far less than the rest, so stop as early as you can.
// The problem must be that of a valid case: cuDNN answers for others too.
func (d *Device) Ranking(p conv.Problem) iter.Seq[Plan] {
	return func(yield func(Plan) bool) {
		runtime.LockOSThread() // cuDNN keeps its last error by thread.
		defer runtime.UnlockOSThread()
		s := &scope{api: d.own.api, owned: make([]descriptor, 0, 8)}
		defer s.close()
		graph := d.graph(s, &p)
		if !s.ok() {
			return
		}
		var seen []string
		var dropped string
		looked := false
		for _, mode := range d.modes() {
			for config, lost := range d.ranked(&p, graph, mode) {
				// cuDNN notes a failure when it passes over an engine, which is rare. Only then are all tried.
				if d.live == nil && !looked && d.own.api.hasLastError() {
					dropped, looked = spellEngines(d.droppedEngines(graph)), true
				}
				if dropped == "" && d.own.api.wantedGPU() {
					dropped = "some"
				}
				var plan Plan
				var ok bool
				if lost != nil {
					plan, ok = d.planOfLost(graph, lost, &p)
				} else {
					plan, ok = d.planOf(config, &p)
				}
				if !ok || slices.Contains(seen, plan.Name) {
					continue
				}
				plan.Fallback, plan.Dropped = mode == heuristicFallback, dropped
				plan.UsesCuBLASLt = d.usesCuBLASLt(graph, engineID{p.Pass, plan.Engine})
				if !yield(plan) {
					return
				}
				seen = append(seen, plan.Name)
			}
		}
	}
}

// Check plans a plain 3x3 convolution, and returns cuDNN's own account if it ranks nothing for it.
// A damaged cuDNN gives [Device.Plans] no error: every problem just looks unsupported.
func (d *Device) Check() error {
	runtime.LockOSThread() // cuDNN keeps its last error by thread.
	defer runtime.UnlockOSThread()
	s := &scope{api: d.own.api}
	defer s.close()
	plain := conv.New(32, 32, conv.Shape{32, 32}, conv.Shape{3}).Problem(conv.Forward)
	heuristic := d.heuristic(s, d.graph(s, &plain), d.modes()[0])
	for _, config := range s.children(heuristic, attrHeurResults, configDescriptor, 4) {
		if _, ok := d.planOf(config, &plain); ok {
			s.api.driverCallsAtCheck = cmp.Or(s.api.driverCallsAtCheck, driverCalls())
			return nil
		}
	}
	const text = "cuDNN ranks no plan for a plain 3x3 convolution"
	err := cmp.Or(s.err(text), errors.New(text))
	if noted := s.api.lastError(make([]byte, 400)); len(noted) > 0 {
		return fmt.Errorf("%w (%s)", err, strings.Join(strings.Fields(string(noted)), " "))
	}
	return err
}

func (d *Device) modes() [2]int32 {
	if d.own.api.release < 90000 {
		return [...]int32{heuristicInstant, heuristicFallback} // Mode A's first name, and all that early 8s know.
	}
	return [...]int32{heuristicA, heuristicFallback}
}

func (d *Device) graph(s *scope, p *conv.Problem) descriptor {
	op := s.operation(p)
	graph := s.create(graphDescriptor)
	set(s, graph, attrGraphOps, typeDescriptor, op)
	if d.live != nil {
		set(s, graph, attrGraphHandle, typeHandle, d.live.address())
	}
	return s.finalize(graph)
}

func (d *Device) heuristic(s *scope, graph descriptor, mode int32) descriptor {
	heuristic := s.create(heuristicDescriptor)
	set(s, heuristic, attrHeurGraph, typeDescriptor, graph)
	set(s, heuristic, attrHeurMode, typeHeurMode, mode)
	if d.live == nil {
		set(s, heuristic, attrHeurDevice, typeDescriptor, d.properties)
	}
	return s.finalize(heuristic)
}

func (s *scope) allConfigs(heuristic descriptor) []descriptor {
	return s.children(heuristic, attrHeurResults, configDescriptor, s.count(heuristic, attrHeurResults, typeDescriptor))
}

// ranked yields one heuristic's configurations, each as a descriptor or else as a lost one. cuDNN checks
// each one that it hands out, so for a described device they are fetched a few at a time. A live one is
// asked as PyTorch asks, for all.
func (d *Device) ranked(p *conv.Problem, graph descriptor, mode int32) iter.Seq2[descriptor, *lostconfigs.Config] {
	return func(yield func(descriptor, *lostconfigs.Config) bool) {
		s := &scope{api: d.own.api, owned: make([]descriptor, 0, 2)}
		defer s.close()
		heuristic := d.heuristic(s, graph, mode)
		given, lostGiven := 0, 0
		for _, wanted := range [...]int{1, 2, 8, 32, math.MaxInt} {
			n := wanted
			if d.live != nil || wanted == math.MaxInt {
				n, wanted = s.count(heuristic, attrHeurResults, typeDescriptor), math.MaxInt
			}
			if n == 0 {
				return
			}
			configs := s.several(configDescriptor, n)
			lost := d.hearLost(p, func() { configs = get(s, heuristic, attrHeurResults, typeDescriptor, configs) })
			for given < len(configs) || lostGiven < len(lost) {
				var goOn bool
				if lostGiven < len(lost) && (lost[lostGiven].Position <= given || given >= len(configs)) {
					goOn = yield(0, &lost[lostGiven])
					lostGiven++
				} else {
					goOn = yield(configs[given], nil)
					given++
				}
				if !goOn {
					return
				}
			}
			if len(configs) < wanted {
				return
			}
		}
	}
}

func (d *Device) build(s *scope, config descriptor) descriptor {
	built := s.create(planDescriptor)
	set(s, built, attrPlanConfig, typeDescriptor, config)
	if d.live != nil {
		set(s, built, attrPlanHandle, typeHandle, d.live.address())
	} else {
		set(s, built, attrPlanDevice, typeDescriptor, d.properties)
	}
	return s.finalize(built)
}

// planOf returns a configuration's plan, unless the problem forbids it or it does not build.
func (d *Device) planOf(config descriptor, p *conv.Problem) (Plan, bool) {
	s := &scope{api: d.own.api, owned: make([]descriptor, 0, 16)}
	defer s.close()
	plan, downConverts := s.readEngine(config)
	if downConverts || !plan.allowedFor(p) {
		return Plan{}, false
	}
	if plan.RuntimeCompiled && d.live == nil {
		// Building it would compile for seconds, and then need a driver.
		plan.Workspace = getOne[int64](s, config, attrConfigWorkspace, typeInt64)
	} else {
		plan.Workspace = getOne[int64](s, d.build(s, config), attrPlanWorkspace, typeInt64)
	}
	plan.Name = d.planName(s, config, plan.Engine)
	return plan, s.ok() && plan.Workspace >= 0
}
