package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

const patchEmbedding = "device=h100 dtype=bf16 in_channels=3 out_channels=768 size=224x224 kernel=16 stride=16 "

// withOnly gives the test a cache that holds only some cuDNNs.
func withOnly(t *testing.T, versions ...string) {
	t.Helper()
	cache := t.TempDir()
	if err := os.Mkdir(filepath.Join(cache, "cudnn"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, version := range versions {
		rest := strings.TrimPrefix(testenv.CuDNN(t, version), filepath.Join(testenv.Cache(), "cudnn")+"/")
		name, _, _ := strings.Cut(rest, "/")
		if err := os.Symlink(filepath.Join(testenv.Cache(), "cudnn", name), filepath.Join(cache, "cudnn", name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("CONVCLIFF_CACHE", cache)
}

// An H100 ran these under cuDNN 9.1: AMD-AGI/TraceLens, tests/traces/h100. The figures are the allocator's blocks.
func TestAnH100sPatchEmbeddingsGetTheirRealWorkspaces(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2", "9.12")
	for batch, block := range map[int]int64{4: 7561728, 128: 144703488} {
		r := planOne(t, b, fmt.Sprint(patchEmbedding, "torch=2.6 batch=", batch))
		// A block is rounded up to 512 bytes, or takes its segment's last MiB too.
		got := (*r.WorkspaceBytes + 511) / 512 * 512
		if segment := (got + 2<<20 - 1) / (2 << 20) * (2 << 20); got >= 10<<20 && segment-got <= 1<<20 {
			got = segment
		}
		if got != block || !r.HasTensorCores() || r.Env.CuDNNLoaded != "9.10.2" || r.Env.RestoredBy != "9.12.0" {
			t.Errorf("batch %d: %s with a block of %d bytes, want %d; %+v", batch, r.Algorithm, got, block, r.Env)
		}
	}
}

func TestWhatReallyDiffersBetweenReleasesIsKept(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2", "9.12")
	for settings, want := range map[string]string{
		unetLayer + "in_channels=63": "eng0 eng28", // past 2³¹ elements
		pointwise + "dilation=2":     "eng22 eng58",
	} {
		before, after := planOne(t, b, settings+" torch=2.10"), planOne(t, b, settings+" torch=2.10 cudnn=9.12")
		if got := before.Engine() + " " + after.Engine(); got != want {
			t.Errorf("%s: 9.10.2 and 9.12 give %s, want %s", settings, got, want)
		}
	}
}

func TestWithNoRestorerOnlyTheRecordsAfterALostPlanHaveADoubt(t *testing.T) {
	var jobs []engine.Job
	for _, settings := range []string{"device=a100-80gb", "device=t4", "pass=train", "benchmark=true", "size=16x16x16"} {
		for channels := 1; channels <= 64; channels += 3 {
			jobs = append(jobs, job(t, fmt.Sprint("torch=2.10 dtype=fp16 batch=8 out_channels=64 size=56x56 kernel=3 ",
				settings, " in_channels=", channels)))
		}
	}
	whole := planAll(t, planning(t, engine.Options{}, "9.10.2", "9.12"), jobs)
	withOnly(t, "9.10.2")
	doubted := 0
	for i, r := range planAll(t, planning(t, engine.Options{}), jobs) {
		hasDoubt := slices.Contains(r.WarningCodes, warning.EnginesDropped)
		if hasDoubt != (whole[i].Env.RestoredBy != "") || len(whole[i].Doubts()) > 0 {
			t.Errorf("%v: the doubts are %q alone, and %q with %+v", r.Case, r.Doubts(), whole[i].Doubts(), whole[i].Env)
		}
		if hasDoubt {
			doubted++
		}
		if hasDoubt && !strings.Contains(strings.Join(r.Doubts(), ""), "cudnn install 9.12") {
			t.Errorf("the doubts do not say what helps: %q", r.Doubts())
		}
	}
	if doubted == 0 || doubted > len(jobs)/2 {
		t.Errorf("%d of %d records have a doubt", doubted, len(jobs))
	}
}

func TestALaterCuDNNRestoresWhatItStillHas(t *testing.T) {
	withOnly(t, "9.10.2", "9.20")
	r := planOne(t, planning(t, engine.Options{}), patchEmbedding+"torch=2.10 batch=4")
	if *r.WorkspaceBytes != 7561232 || r.Env.RestoredBy != "9.20.0" || len(r.Doubts()) > 0 {
		t.Errorf("%s with %d bytes, %+v, %q", r.Algorithm, *r.WorkspaceBytes, r.Env, r.Doubts())
	}
}

func TestARehearsalHasTheLostPlansOrTheSameDoubt(t *testing.T) {
	python := testenv.Python(t, "cuda-2.10")
	for _, installed := range [][]string{{"9.12"}, nil} {
		withOnly(t, installed...)
		b := engine.New(engine.Options{Python: python, Jobs: 1})
		for _, settings := range []string{"", "dtype=fp16 batch=128", "kernel=3 in_channels=8 pass=train"} {
			settings = patchEmbedding + "batch=4 " + settings
			planned, rehearsed := planOne(t, b, settings), planOne(t, b, settings+" runner=torch")
			told := func(r *results.Record) string {
				return fmt.Sprint(r.Algorithm, *r.WorkspaceBytes, *r.PeakBytes, r.Env.RestoredBy, r.Doubts())
			}
			if told(&planned) != told(&rehearsed) || (rehearsed.Env.RestoredBy == "") == (len(rehearsed.Doubts()) == 0) {
				t.Errorf("%s with %q: planned %s, rehearsed %s", settings, installed, told(&planned), told(&rehearsed))
			}
		}
		b.Close()
	}
}

func TestASubstitutesFaultIsNotTheUsers(t *testing.T) {
	const video = "device=h100 dtype=bf16 in_channels=16 out_channels=16 size=124x1282x722 kernel=1x3x3 "
	r := planOne(t, planning(t, engine.Options{}, "9.10.2"), video+"torch=2.7.1")
	if r.Engine() != "eng23" || !r.Substituted() || len(r.Faults) > 0 {
		t.Errorf("cuDNN %s gave %s, with the faults %q", r.Env.CuDNNLoaded, r.Algorithm, r.Faults)
	}
}
