package cudnn

import (
	"fmt"
	"iter"
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// A Device is a GPU that cuDNN plans for.
type Device struct {
	own        scope
	properties descriptor
}

// Describe returns a device that exists only as a description: the JSON of
// CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION. It needs cuDNN 9.8 or later.
// cuDNN also answers for GPUs that it does not support, with generic engines.
func (l *Library) Describe(properties []byte) (*Device, error) {
	if l.api.version() < 90800 {
		return nil, fmt.Errorf("cuDNN %s cannot plan without a GPU; 9.8 and later can", l.Version())
	}
	d := &Device{own: scope{api: l.api}}
	d.properties = d.own.create(deviceDescriptor)
	set(&d.own, d.properties, attrDeviceJSON, typeChar, properties...)
	d.own.finalize(d.properties)
	if err := d.own.err("cuDNN refused the device's description"); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close frees the device's descriptors.
func (d *Device) Close() { d.own.close() }

// Plans yields the plans for a problem in the order that PyTorch tries them:
// heuristic mode A, then FALLBACK, each plan once. It leaves out those that do
// not build, that narrow their inputs, or that the problem forbids. It yields
// nothing for a problem that cuDNN does not support.
//
// The first plan costs far less than the rest, so stop as early as you can.
// The problem must be that of a valid case: cuDNN answers for others too.
func (d *Device) Plans(p conv.Problem) iter.Seq[Plan] {
	return func(yield func(Plan) bool) {
		s := &scope{api: d.own.api, owned: make([]descriptor, 0, 8)}
		defer s.close()
		op := s.operation(&p)
		graph := s.create(graphDescriptor)
		set(s, graph, attrGraphOps, typeDescriptor, op)
		if s.finalize(graph); !s.ok() {
			return
		}
		var seen []string
		for _, mode := range [...]int32{heuristicA, heuristicFallback} {
			for config := range d.ranked(graph, mode) {
				plan, ok := d.build(config, &p)
				if !ok || slices.Contains(seen, plan.Name) {
					continue
				}
				plan.Fallback = mode == heuristicFallback
				if !yield(plan) {
					return
				}
				seen = append(seen, plan.Name)
			}
		}
	}
}

// ranked yields one heuristic's configurations. It fetches the first alone, and the rest only on demand.
func (d *Device) ranked(graph descriptor, mode int32) iter.Seq[descriptor] {
	return func(yield func(descriptor) bool) {
		s := &scope{api: d.own.api, owned: make([]descriptor, 0, 2)}
		defer s.close()
		heuristic := s.create(heuristicDescriptor)
		set(s, heuristic, attrHeurGraph, typeDescriptor, graph)
		set(s, heuristic, attrHeurMode, typeHeurMode, mode)
		set(s, heuristic, attrHeurDevice, typeDescriptor, d.properties)
		s.finalize(heuristic)
		first := s.children(heuristic, attrHeurResults, configDescriptor, 1)
		if len(first) == 0 || !yield(first[0]) {
			return
		}
		all := s.children(heuristic, attrHeurResults, configDescriptor, s.count(heuristic, attrHeurResults, typeDescriptor))
		for _, config := range all[min(1, len(all)):] {
			if !yield(config) {
				return
			}
		}
	}
}

// build returns a configuration's plan, unless the problem forbids it or it does not build.
func (d *Device) build(config descriptor, p *conv.Problem) (Plan, bool) {
	s := &scope{api: d.own.api, owned: make([]descriptor, 0, 16)}
	defer s.close()
	plan, downConverts := s.readEngine(config)
	if downConverts || p.NoTensorCores && plan.TensorCores || p.Deterministic && plan.Nondeterministic {
		return Plan{}, false
	}
	if plan.RuntimeCompiled {
		// Building it would compile for seconds, and then need a driver.
		plan.Workspace = getOne[int64](s, config, attrConfigWorkspace, typeInt64)
	} else {
		built := s.create(planDescriptor)
		set(s, built, attrPlanConfig, typeDescriptor, config)
		set(s, built, attrPlanDevice, typeDescriptor, d.properties)
		plan.Workspace = getOne[int64](s, s.finalize(built), attrPlanWorkspace, typeInt64)
	}
	plan.Name = s.planName(config, plan.Engine)
	return plan, s.ok() && plan.Workspace >= 0
}
