package results

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

var (
	targetKeys  = []string{"device", "torch", "cudnn", "memory", "runner", "api", "workspace_limit"}
	outcomeKeys = []string{"evidence", "status", "backend", "rule", "algorithm", "tensor_cores"}
	// identityKeys are those of the case, then those of the target.
	identityKeys = append(conv.Keys(), targetKeys...)
)

// Get spells the value of a key of the case ("in_channels", "size.0"), of the
// target ("device", "torch", "cudnn", "memory", "runner", "api",
// "workspace_limit") or of the outcome ("evidence", "status", "backend",
// "rule", "algorithm", "tensor_cores"). It returns "" where there is none.
func (r *Record) Get(key string) string {
	switch key {
	case "device":
		return r.Target.Device
	case "torch":
		return r.Target.Torch
	case "cudnn":
		return r.Target.CuDNN
	case "memory":
		return units.Exact(r.UsualTarget().CapacityBytes)
	case "runner":
		return string(r.Target.Runner)
	case "api":
		return r.Target.API
	case "workspace_limit":
		return string(r.Target.WorkspaceLimit)
	case "evidence":
		return string(r.Evidence)
	case "status":
		return string(r.Status)
	case "backend":
		return string(r.Backend)
	case "algorithm":
		return string(r.Algorithm)
	case "rule":
		if r.Rule == nil {
			return ""
		}
		return r.Rule.ID
	case "tensor_cores":
		if r.TensorCores == nil {
			return ""
		}
		return strconv.FormatBool(*r.TensorCores)
	}
	return r.Case.Get(key)
}

// UsualTarget returns the record's target with the capacity that is usual for its model of card, so
// that it is equal for cards whose totals differ only by their drivers.
func (r *Record) UsualTarget() Target {
	t := r.Target
	t.CapacityBytes = cmp.Or(r.Env.UsualCapacityBytes, t.CapacityBytes)
	return t
}

// identity is equal for two records of one case on one target.
func (r *Record) identity() string {
	var b strings.Builder
	b.Grow(192)
	for _, key := range identityKeys {
		b.WriteString(r.Get(key))
		b.WriteByte(0)
	}
	return b.String()
}

// String describes the target: "a100-80gb, PyTorch 2.10.0, cuDNN 9.10.2".
func (t Target) String() string {
	torch, cudnn := "PyTorch "+t.Torch, "cuDNN "+t.CuDNN
	if t.Torch == "none" {
		torch = "no PyTorch"
	}
	if t.CuDNN == "none" {
		cudnn = "no cuDNN"
	}
	return t.Device + ", " + torch + ", " + cudnn
}

// Engine returns the algorithm without its knobs: "eng47" for "eng47{k2=2}".
func (r *Record) Engine() string {
	name, _, _ := strings.Cut(string(r.Algorithm), "{")
	return name
}
