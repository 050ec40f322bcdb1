package cudnn

import (
	"fmt"
	"iter"
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// A Device is a GPU that cuDNN plans for: a described one, or a live one.
type Device struct {
	own        scope
	properties descriptor // of a described device
	live       *handle    // of a live one
	// knobRoom is where a described device reads every plan's knobs, which saves a tenth of planning.
	knobRoom []descriptor
}

// Describe returns a device that exists only as a description: the JSON of
// CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION. It needs cuDNN 9.8 or later.
// cuDNN also answers for GPUs that it does not support, with generic engines.
func (l *Library) Describe(properties []byte) (*Device, error) {
	if l.api.release < 90800 {
		return nil, fmt.Errorf("cuDNN %s cannot plan without a GPU; 9.8 and later can", l.Version())
	}
	d := &Device{own: scope{api: l.api}}
	d.properties = d.own.create(deviceDescriptor)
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

// Plans yields the plans for a problem in the order that PyTorch tries them:
// heuristic mode A, then FALLBACK, each plan once. It leaves out those that do
// not build, that narrow their inputs, or that the problem forbids. It yields
// nothing for a problem that cuDNN does not support.
//
// The first plan costs far less than the rest, so stop as early as you can.
// The problem must be that of a valid case: cuDNN answers for others too.
func (d *Device) Plans(p conv.Problem) iter.Seq[Plan] {
	return func(yield func(Plan) bool) {
		var seen []string
		for config, fallback := range d.configs(&p) {
			plan, ok := d.judge(config, &p)
			if !ok || slices.Contains(seen, plan.Name) {
				continue
			}
			if plan.Fallback = fallback; !yield(plan) {
				return
			}
			seen = append(seen, plan.Name)
		}
	}
}

// configs yields a problem's engine configurations, and whether each is from the fallback list.
func (d *Device) configs(p *conv.Problem) iter.Seq2[descriptor, bool] {
	return func(yield func(descriptor, bool) bool) {
		s := &scope{api: d.own.api, owned: make([]descriptor, 0, 8)}
		defer s.close()
		graph := d.graph(s, p)
		if !s.ok() {
			return
		}
		for _, mode := range d.modes() {
			for config := range d.ranked(graph, mode) {
				if !yield(config, mode == heuristicFallback) {
					return
				}
			}
		}
	}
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

// ranked yields one heuristic's configurations. For a described device it fetches the
// first alone, and the rest only on demand. A live one is asked as PyTorch asks.
func (d *Device) ranked(graph descriptor, mode int32) iter.Seq[descriptor] {
	return func(yield func(descriptor) bool) {
		s := &scope{api: d.own.api, owned: make([]descriptor, 0, 2)}
		defer s.close()
		heuristic := d.heuristic(s, graph, mode)
		var first []descriptor
		if d.live == nil {
			if first = s.children(heuristic, attrHeurResults, configDescriptor, 1); len(first) == 0 || !yield(first[0]) {
				return
			}
		}
		all := s.allConfigs(heuristic)
		for _, config := range all[min(len(first), len(all)):] {
			if !yield(config) {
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

// judge returns a configuration's plan, unless the problem forbids it or it does not build.
func (d *Device) judge(config descriptor, p *conv.Problem) (Plan, bool) {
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
