package torch

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/warning"
)

// Variables holds environment variables by name.
type Variables map[string]string

const (
	tf32Override  = "NVIDIA_TF32_OVERRIDE"
	cudaAllocConf = "PYTORCH_CUDA_ALLOC_CONF"
	allocConf     = "PYTORCH_ALLOC_CONF"
)

// A planVariable is an environment variable that changes which plan a convolution gets.
type planVariable struct {
	name string
	// on is the value that has an effect, or "" if any has.
	on string
	// ofPyTorch is set if PyTorch reads it, and not cuDNN.
	ofPyTorch bool
	isPath    bool
}

// planVariables lists them. The rules follow the first, and only real PyTorch follows the others.
var planVariables = []planVariable{
	{name: tf32Override, on: "0"},
	{name: "TORCH_CUDNN_USE_HEURISTIC_MODE_B", on: "1", ofPyTorch: true},
	{name: "TORCH_CUDNN_V8_API_DISABLED", on: "1", ofPyTorch: true},
	{name: "TORCH_CUDNN_V8_API_ENABLED", on: "1", ofPyTorch: true},
	{name: "CUDNN_ERRATA_JSON_FILE", isPath: true},
	{name: "CUDNN_CONV_WSCAP_DBG"},
	{name: "CUDNN_LIB_CONFIG"},
}

// VariablesIn picks, from entries such as those of os.Environ, the variables that bear on plans or the allocator.
func VariablesIn(environment []string) Variables {
	var variables Variables
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		changesPlans := slices.ContainsFunc(planVariables, func(v planVariable) bool { return v.name == name })
		if changesPlans || name == allocConf || name == cudaAllocConf {
			if variables == nil {
				variables = Variables{}
			}
			variables[name] = value
		}
	}
	return variables
}

// PlanSettings returns NAME=VALUE for each variable that changes plans under a release. A path loses its folder.
func (v Variables) PlanSettings(r Release) (settings []string) {
	if len(v) == 0 {
		return nil
	}
	// Each release reads one switch between cuDNN's APIs: the one that leaves its default.
	unread := phrase.Either(r.LegacyAPI, "TORCH_CUDNN_V8_API_DISABLED", "TORCH_CUDNN_V8_API_ENABLED")
	for _, known := range planVariables {
		value := v[known.name]
		if value == "" || known.on != "" && value != known.on || known.ofPyTorch && r.Bare() || known.name == unread {
			continue
		}
		if known.isPath {
			value = filepath.Base(value)
		}
		settings = append(settings, known.name+"="+phrase.Clip(value))
	}
	return settings
}

// AllocatorIn returns the allocator's settings that the release takes from some environment variables, or "".
func (r Release) AllocatorIn(variables Variables) string {
	text, isSet := variables[cudaAllocConf]
	if !isSet && r.rules.readsAllocConf {
		return variables[allocConf]
	}
	return text
}

// UnreadAllocator warns if PYTORCH_ALLOC_CONF has settings that the environment's release never reads.
func (e *Env) UnreadAllocator() (warnings warning.List) {
	text := e.Variables[allocConf]
	isUnread := text != "" && !e.Release.Bare() && !e.Release.rules.readsAllocConf
	if isUnread && text != e.Variables[cudaAllocConf] && text != e.Allocator {
		warnings.Add(warning.OptionIgnored, "PyTorch %s ignores %s, so %s is not in force; set %s instead",
			e.Release.Version, allocConf, phrase.Clip(text), cudaAllocConf)
	}
	return warnings
}

// VariableApplied says that a setting from [Variables.PlanSettings] is in force.
func VariableApplied(setting string) warning.Warning {
	return warning.New(warning.VariableApplied, "%s is set in the environment, and is applied", setting)
}

// forbidsTF32 reports whether cuDNN is told to keep a type off tensor cores, whatever PyTorch allows.
func (e *Env) forbidsTF32(dtype conv.DType) bool {
	return dtype == conv.FP32 && e.Variables[tf32Override] == "0"
}

// noteVariables says what became of each variable that bears on the plans of a convolution on cuDNN.
func (o *operator) noteVariables() {
	for _, setting := range o.env.Variables.PlanSettings(o.env.Release) {
		switch {
		case !strings.HasPrefix(setting, tf32Override):
			o.Warnings.Add(warning.VariableIgnored,
				"%s can change the plan, and is ignored here; --runner torch applies it", setting)
		case o.problem.DType == conv.FP32:
			o.Warnings.Join(VariableApplied(setting))
		}
	}
}
