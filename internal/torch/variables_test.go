package torch

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/warning"
)

func TestEachVariableIsAppliedOrNamed(t *testing.T) {
	for _, test := range []struct {
		release, entries, settings string
		code, says                 string
		noTensorCores              bool
	}{
		{"2.11", "NVIDIA_TF32_OVERRIDE=0", "dtype=fp32", "variable-applied", "NVIDIA_TF32_OVERRIDE=0", true},
		{"2.11", "NVIDIA_TF32_OVERRIDE=0", "dtype=fp16", "", "", false},
		{"2.11", "NVIDIA_TF32_OVERRIDE=1 HOME=/x", "dtype=fp32", "", "", false},
		{"2.11", "TORCH_CUDNN_USE_HEURISTIC_MODE_B=1", "", "variable-ignored", "MODE_B=1", false},
		{"2.11", "TORCH_CUDNN_USE_HEURISTIC_MODE_B=0", "", "", "", false},
		{"none", "TORCH_CUDNN_USE_HEURISTIC_MODE_B=1", "", "", "", false},
		{"2.9", "TORCH_CUDNN_USE_HEURISTIC_MODE_B=1", "dtype=fp16 kernel=3", "", "", false}, // It never reaches cuDNN.
		{"2.11", "CUDNN_ERRATA_JSON_FILE=/home/someone/errata.json", "", "variable-ignored", "FILE=errata.json", false},
		{"2.11", "TORCH_CUDNN_V8_API_ENABLED=1", "", "", "", false},
		{"1.13", "TORCH_CUDNN_V8_API_ENABLED=1", "", "variable-ignored", "ENABLED=1", false},
		{"2.9", "PYTORCH_ALLOC_CONF=expandable_segments:True", "", "option-ignored", "set PYTORCH_CUDA_ALLOC_CONF", false},
		{"2.9", "PYTORCH_ALLOC_CONF=a:1 PYTORCH_CUDA_ALLOC_CONF=a:1", "", "", "", false},
		{"2.10", "PYTORCH_ALLOC_CONF=expandable_segments:True", "", "", "", false},
	} {
		env := newEnv(t, test.release)
		env.Variables = VariablesIn(strings.Fields(test.entries))
		out := Run(newCase(t, fourGiB+test.settings), env, workspaces(0))
		texts, codes := out.Warnings.Texts(), each.Map(out.Warnings, func(w warning.Warning) string { return w.Code })
		if strings.Join(codes, " ") != test.code || !strings.Contains(strings.Join(texts, " "), test.says) ||
			out.Steps[0].Problem.NoTensorCores != test.noTensorCores {
			t.Errorf("%+v: got %v for %+v", test, out.Warnings, out.Steps[0].Problem)
		}
	}
}

func TestOnly16BitInputsAreSlowPast32BitIndicesInCuDNN8(t *testing.T) {
	for dtype, want := range map[conv.DType]int{conv.BF16: 1, conv.FP16: 1, conv.FP32: 0} {
		c := newCase(t, "dims=2 batch=64 in_channels=128 out_channels=128 size=513x513 kernel=3 dtype="+string(dtype))
		if faults := Run(c, newEnv(t, "2.3"), workspaces(0)).Faults; len(faults) != want {
			t.Errorf("%s: %v", dtype, faults)
		}
	}
}
