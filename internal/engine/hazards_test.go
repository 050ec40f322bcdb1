package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func TestACrashCostsOneCase(t *testing.T) {
	b := planning(t, engine.Options{Jobs: 1}, "9.10.2")
	var jobs []engine.Job
	for _, channels := range []string{"8", "9", "10", "11", "63", "12", "13"} {
		jobs = append(jobs, job(t, unetLayer+"device=h100-80gb torch=none cudnn=9.10.2 pass=wgrad in_channels="+channels))
	}
	for _, r := range planAll(t, b, jobs) {
		if r.Case.InChannels != 63 && r.Status != results.OK {
			t.Errorf("%v: %s: %s", r.Case, r.Status, r.Reason)
		}
		if r.Case.InChannels == 63 && (r.Status != results.Crashed || !strings.Contains(r.Reason, "SIGFPE") || r.PeakBytes != nil) {
			t.Errorf("%v: %s: %s", r.Case, r.Status, r.Reason)
		}
	}
}

func TestTheEnvironmentNeverReachesAPlanningWorker(t *testing.T) {
	t.Setenv("CUDNN_LIB_CONFIG", "GRAPH_JIT_ONLY")
	t.Setenv("CUDNN_LOGLEVEL_DBG", "3")
	t.Setenv("CUDNN_LOGDEST_DBG", "stdout")
	t.Setenv("LD_LIBRARY_PATH", filepath.Dir(testenv.CuDNN(t, "9.20")))
	r := planOne(t, planning(t, engine.Options{}, "9.10.2"), unetLayer+"dtype=fp32 torch=none cudnn=9.10.2")
	if r.Engine() != "eng48" || *r.WorkspaceBytes != 12868814288 || r.Env.CuDNNLoaded != "9.10.2" {
		t.Errorf("got %s with %d bytes from cuDNN %s", r.Algorithm, *r.WorkspaceBytes, r.Env.CuDNNLoaded)
	}
}

// copyOfCuDNN copies a cuDNN's prefix with hard links where it can, leaving out or moving some files.
func copyOfCuDNN(t *testing.T, place func(name string) string) string {
	t.Helper()
	from := filepath.Dir(testenv.CuDNN(t, "9.10.2"))
	files, _ := filepath.Glob(filepath.Join(from, "lib*.so*"))
	if filepath.Base(filepath.Dir(from)) == "cudnn" { // NVIDIA's wheels have a folder each.
		files, _ = filepath.Glob(filepath.Join(from, "..", "..", "*", "lib", "lib*.so*"))
	}
	root := t.TempDir()
	for _, file := range files {
		folder := place(filepath.Base(file))
		target, err := filepath.EvalSymlinks(file)
		if folder == "" || err != nil {
			continue
		}
		to := filepath.Join(root, folder, filepath.Base(file))
		if err = os.MkdirAll(filepath.Dir(to), 0o755); err == nil && os.Link(target, to) != nil {
			var data []byte
			if data, err = os.ReadFile(target); err == nil {
				err = os.WriteFile(to, data, 0o755)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func without(part string) func(string) string {
	return func(name string) string {
		if strings.Contains(name, part) {
			return ""
		}
		return "lib"
	}
}

func TestAnIncompleteCuDNNIsNamed(t *testing.T) {
	for part, want := range map[string]string{"heuristic": "libcudnn_heuristic.so.9 is missing", "precompiled": "precompiled.so.9 is missing"} {
		_, err := planning(t, engine.Options{}).Open(t.Context(), engine.Spec{Device: "a100-80gb", CuDNN: copyOfCuDNN(t, without(part))})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("without %s: %v", part, err)
		}
	}
	r := planOne(t, planning(t, engine.Options{}), pointwise+"cudnn="+copyOfCuDNN(t, without("cublas")))
	if r.Engine() != "eng58" {
		t.Errorf("planning needs no cuBLAS, but without it the plan is %s", r.Algorithm)
	}
	r = planOne(t, planning(t, engine.Options{}), unetLayer+"torch=2.10 cudnn="+copyOfCuDNN(t, without("nvrtc")))
	if r.Status != results.OK || !strings.Contains(strings.Join(r.Warnings, " "), "NVRTC") {
		t.Errorf("without NVRTC: %s, warnings %q", r.Status, r.Warnings)
	}
}

func TestTheLayoutOfNVIDIAsWheels(t *testing.T) {
	root := copyOfCuDNN(t, func(name string) string {
		switch {
		case strings.Count(name, ".") > 2 && strings.HasPrefix(name, "libcudnn"):
			return "" // A wheel has no file that names the version.
		case strings.HasPrefix(name, "libcublas"):
			return "nvidia/cublas/lib"
		case strings.HasPrefix(name, "libnvrtc"):
			return "nvidia/cuda_nvrtc/lib"
		}
		return "nvidia/cudnn/lib"
	})
	r := planOne(t, planning(t, engine.Options{}), unetLayer+"torch=2.10 cudnn="+filepath.Join(root, "nvidia/cudnn/lib/libcudnn.so.9"))
	if *r.WorkspaceBytes != 6434407152 || r.Target.CuDNN != "9.10.2" || len(r.Warnings) > 0 {
		t.Errorf("workspace %d from cuDNN %s, warnings %q", *r.WorkspaceBytes, r.Target.CuDNN, r.Warnings)
	}
}

func TestTargetsThatCannotBePlannedAreRefused(t *testing.T) {
	b := planning(t, engine.Options{}, "9.20", "9.10.2")
	for settings, want := range map[string]string{
		"device=v100-32gb cudnn=9.20": "9.10",
		"device=b200 cudnn=9.10.2":    "9.",
		"cudnn=8.9":                   "9.8",
		"cudnn=9.97":                  "not installed",
		"device=a100-8ogb":            "a100-80gb",
	} {
		if _, err := b.Open(t.Context(), job(t, settings).Spec); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestStatuses(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2")
	const small = "in_channels=8 out_channels=8 size=16 kernel=3 torch=2.10 "
	for settings, want := range map[string]results.Status{
		"":                                results.OK,
		"groups=3":                        results.Invalid,
		"device=t4 dtype=bf16 torch=none": results.Unsupported,
		"size=512 memory=4GiB":            results.OOM,
		"size=100000 torch=2.6":           results.Unsupported,
	} {
		if r := planOne(t, b, small+settings+" cudnn=9.10.2"); r.Status != want || (r.Reason == "") != (want == results.OK) {
			t.Errorf("%s: %s (%s), want %s", settings, r.Status, r.Reason, want)
		}
	}
}

func TestASubstituteIsDeclared(t *testing.T) {
	r := planOne(t, planning(t, engine.Options{}, "9.10.2"), unetLayer+"torch=1.13")
	warnings := strings.Join(r.Warnings, "\n")
	if r.Target.CuDNN != "8.5.0" || !strings.Contains(warnings, string(r.Env.CuDNNLoaded)+" in place of 8.5.0") || !strings.Contains(warnings, "legacy API") {
		t.Errorf("target %v, loaded %s, warnings %q", r.Target, r.Env.CuDNNLoaded, r.Warnings)
	}
}

func TestWithNoCuDNNTheWorkspaceIsUnknown(t *testing.T) {
	r := planOne(t, planning(t, engine.Options{}), unetLayer+"torch=2.10 cudnn=none")
	if r.Evidence != results.Derived || r.WorkspaceBytes != nil || r.TensorCores != nil || r.Algorithm != "" || r.PeakIs != results.PeakAtLeast || *r.PeakBytes < r.Case.TensorBytes() {
		t.Errorf("%+v", r)
	}
}

func TestAWorkspaceThatDoesNotFitGivesWayToTheNextPlan(t *testing.T) {
	b := planning(t, engine.Options{AllPlans: true}, "9.10.2")
	r := planOne(t, b, unetLayer+"torch=2.10 memory=8GiB")
	chosen := slices.IndexFunc(r.Plans, func(p results.Plan) bool { return p.Chosen })
	if r.Status != results.OK || chosen < 1 || r.Plans[0].WorkspaceBytes != 6434407152 || r.Plans[chosen].Algorithm != string(r.Algorithm) || r.Rule == nil {
		t.Fatalf("%s by %s, plan %d of %+v", r.Status, r.Algorithm, chosen, r.Plans)
	}
	if alone := planOne(t, planning(t, engine.Options{}), unetLayer+"torch=2.10 memory=8GiB"); alone.Algorithm != r.Algorithm || alone.Plans != nil {
		t.Errorf("without all plans: %s, %d plans", alone.Algorithm, len(alone.Plans))
	}
}

func TestTrainingTakesItsFiguresFromItsSteps(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2")
	const layer = "torch=2.10 dtype=fp16 in_channels=32 out_channels=64 size=48 kernel=3 padding=1 "
	train := planOne(t, b, layer+"pass=train")
	var largest int64
	for i, pass := range []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad} {
		alone := planOne(t, b, layer+"pass="+string(pass))
		if step := train.Steps[i]; step.Pass != pass || step.Algorithm != alone.Algorithm || *step.WorkspaceBytes != *alone.WorkspaceBytes {
			t.Errorf("step %d is %+v, but %s alone takes %s", i, step, pass, alone.Algorithm)
		}
		largest = max(largest, *alone.WorkspaceBytes)
	}
	if *train.WorkspaceBytes != largest {
		t.Errorf("workspace %d, want %d", *train.WorkspaceBytes, largest)
	}
}

func TestATransposedLayerIsTheDataGradientOfItsMirror(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2")
	const shared = "torch=2.10 dtype=fp16 kernel=3 stride=2 padding=1 "
	up := planOne(t, b, shared+"transposed=true output_padding=1 in_channels=64 out_channels=32 size=16")
	down := planOne(t, b, shared+"pass=dgrad in_channels=32 out_channels=64 size=32")
	if up.Algorithm == "" || up.Algorithm != down.Algorithm || *up.WorkspaceBytes != *down.WorkspaceBytes {
		t.Errorf("transposed: %s; data gradient: %s", up.Algorithm, down.Algorithm)
	}
}
