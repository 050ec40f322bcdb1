package cudnn

import (
	"iter"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/lostconfigs"
)

// losesPlans reports whether this cuDNN may rank plans for a problem that it cannot build for this device.
// No engine that it loses computes in 3D, which a test holds.
func (d *Device) losesPlans(p *conv.Problem) bool {
	return d.live == nil && p.Dims < 3 && d.own.api.losesPlans
}

// hearLost returns the configurations that cuDNN loses while fetch gets a heuristic's results.
func (d *Device) hearLost(p *conv.Problem, fetch func()) []lostconfigs.Config {
	if !d.losesPlans(p) {
		fetch()
		return nil
	}
	return lostconfigs.During(d.own.api.release, d.own.api.getCallback, d.own.api.setCallback, fetch)
}

// planOfLost returns the plan of a lost configuration, unless the problem forbids it. Its engine still starts.
func (d *Device) planOfLost(graph descriptor, c *lostconfigs.Config, p *conv.Problem) (Plan, bool) {
	s := &scope{api: d.own.api}
	defer s.close()
	plan, downConverts := s.readNotes(d.engine(s, graph, c.Engine))
	plan.Name, plan.Lost = spellPlan(c.Engine, c.Knobs), true
	return plan, s.ok() && !downConverts && plan.allowedFor(p)
}

// Plans is [Device.Ranking] without the lost plans. Those that come after one name its engine in Dropped.
func (d *Device) Plans(p conv.Problem) iter.Seq[Plan] {
	return func(yield func(Plan) bool) {
		var lost []Plan
		for plan := range d.Ranking(p) {
			if plan.Lost {
				lost = append(lost, plan)
			} else if !yield(plan.After(lost...)) {
				return
			}
		}
	}
}

// After returns the plan with the engines of some lost plans, which were ranked before it, added to Dropped.
func (p Plan) After(lost ...Plan) Plan {
	engines := strings.Fields(strings.ReplaceAll(p.Dropped, ",", ""))
	for _, other := range lost {
		engines = append(engines, strconv.FormatInt(other.Engine, 10))
	}
	slices.Sort(engines)
	p.Dropped = strings.Join(slices.Compact(engines), ", ")
	return p
}

// Workspace builds the plan of a name, whether or not the heuristic ranks it, and returns its workspace.
// It reports false if that plan does not suit the problem. cuDNN 9.12 answers so for a plan that is [Plan.Lost].
func (d *Device) Workspace(p conv.Problem, name string) (int64, bool) {
	runtime.LockOSThread() // cuDNN keeps its last error by thread.
	defer runtime.UnlockOSThread()
	defer d.own.api.hasLastError() // Asking makes cuDNN forget a failure here.
	index, knobs, ok := parsePlan(name)
	if !ok {
		return 0, false
	}
	s := &scope{api: d.own.api}
	defer s.close()
	engine := d.engine(s, d.graph(s, &p), index)
	choices := s.several(knobDescriptor, len(knobs))
	for i, k := range knobs {
		set(s, choices[i], attrKnobType, typeKnob, int32(k.Kind))
		set(s, choices[i], attrKnobValue, typeInt64, k.Value)
		s.finalize(choices[i])
	}
	config := s.create(configDescriptor)
	set(s, config, attrConfigEngine, typeDescriptor, engine)
	if len(choices) > 0 {
		set(s, config, attrConfigKnobs, typeDescriptor, choices...)
	}
	workspace := getOne[int64](s, d.build(s, s.finalize(config)), attrPlanWorkspace, typeInt64)
	return workspace, s.ok() && workspace >= 0
}
