package torch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

// events spells a list of allocations as PyTorch's memory history has it.
func events(list []Allocation) []string {
	var all []string
	for i, a := range list {
		if a.Bytes > 0 {
			all = append(all, fmt.Sprint("+", a.Bytes))
		}
		for _, b := range list[:i+1] {
			if b.FreedBefore == i+1 && b.Bytes > 0 {
				all = append(all, fmt.Sprint("-", b.Bytes))
			}
		}
	}
	return all
}

// tidy joins events, with each run of frees in a fixed order.
func tidy(events []string) string {
	for i := 0; i < len(events); i++ {
		start := i
		for i < len(events) && events[i][0] == '-' {
			i++
		}
		slices.Sort(events[start:i])
	}
	return strings.Join(events, "")
}

// tracedCase reads a line of testdata/traces/cases.txt.
func tracedCase(t *testing.T, line string) (c conv.Case, capacity int64, planner Planner) {
	t.Helper()
	settings, rest, _ := strings.Cut(line, " capacity=")
	var list string
	if _, err := fmt.Sscanf(rest, "%d plans=%s", &capacity, &list); err != nil {
		t.Fatal(err)
	}
	var plans []Plan
	for text := range strings.SplitSeq(list, ",") {
		var plan Plan
		if _, err := fmt.Sscanf(text, "%d:%d", &plan.Engine, &plan.Workspace); err != nil {
			t.Fatal(err)
		}
		plans = append(plans, plan)
	}
	return newCase(t, settings), capacity, func(_ conv.Problem, rank int) (Plan, Answer) {
		if rank >= len(plans) {
			return Plan{}, NoMore
		}
		return plans[rank], Found
	}
}

// The traces are of CUDA builds of PyTorch; see testdata/traces/regenerate.py.
func TestLedgerIsTheRealAllocators(t *testing.T) {
	lines := readLines(t, "testdata/traces/cases.txt")
	files, _ := filepath.Glob("testdata/traces/[0-9]*.txt")
	if len(files) == 0 {
		t.Fatal("no traces")
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(name, func(t *testing.T) {
			var version string
			var cudnn, capability int
			if _, err := fmt.Sscan(strings.ReplaceAll(name, "_", " "), &version, &cudnn, &capability); err != nil {
				t.Fatal(err)
			}
			env, answers := newEnv(t, version), readLines(t, file)
			env.CuDNN, env.DeviceVer = dotted(cudnn), capability
			if !env.Release.rules.seesLoaded {
				env.Release.CuDNN = env.CuDNN
			}
			// 1.13 cannot list its allocator's events, but later releases still hold its legacy path.
			legacy := strings.HasSuffix(name, "legacy")
			if legacy {
				changed := *env.Release.rules
				changed.legacyAPI, env.Release.rules = true, &changed
			}
			if len(answers) != len(lines) {
				t.Fatalf("%d answers for %d cases", len(answers), len(lines))
			}
			for i, line := range lines {
				c, capacity, plans := tracedCase(t, line)
				env.Capacity, c.Benchmark = capacity, c.Benchmark && !legacy
				out := Run(c, env, plans)
				if got, want := compareTrace(c, out, legacy, answers[i]); got != want {
					t.Errorf("%s (%s)\n got %s\nwant %s", line, out.Kernel, got, want)
				}
			}
		})
	}
}

// compareTrace returns our answer and PyTorch's, in the terms that they have in common.
func compareTrace(c conv.Case, out Outcome, legacy bool, answer string) (got, want string) {
	status, rest, _ := strings.Cut(answer, " ")
	switch {
	case status == "error" && out.Unsupported != "", status == "oom" && out.Unsupported != "" && out.OOM != nil:
		return "", "" // PyTorch stops at the first of the two.
	case out.Unsupported != "":
		return "error " + out.Unsupported, answer
	case out.OOM != nil:
		return "oom " + formatSize(out.OOM.Requested), answer
	case status != "ok":
		return "ok", answer
	}
	fields := append(strings.Fields(rest), "")
	if c.Benchmark && !out.Native {
		return fmt.Sprint(out.TrialPeak), fields[0]
	}
	got, want = fmt.Sprint(out.Peak, out.Reserved), fields[0]+" "+fields[1]
	// The list folds what repeats for each group, sample, chunk or piece of a sum.
	switch {
	case strings.HasPrefix(out.Kernel, "slow") && c.Groups > 2,
		strings.Contains(out.Kernel, "dilated") && c.Batch > 1 && c.Bias && c.Pass != conv.Forward,
		c.Bias && c.Pass != conv.Forward && c.OutputBytes() > maxIndex,
		legacy && c.Batch > 1 && max(c.InputBytes(), c.OutputBytes())/c.DType.Bytes() > maxIndex/2:
		return got, want
	}
	traced := strings.Fields(strings.NewReplacer("+", " +", "-", " -").Replace(fields[2]))
	return got + " " + foldMultiplies(tidy(events(out.Allocations))), want + " " + foldMultiplies(tidy(traced))
}

// foldMultiplies keeps one of each run of cuBLAS's workspaces. From 2.15 every sample's multiply has its own.
func foldMultiplies(events string) string {
	for _, bytes := range []int64{cublasBytes, cublasLargeBytes} {
		again := fmt.Sprintf("+%d-%[1]d+%[1]d", bytes)
		for strings.Contains(events, again) {
			events = strings.ReplaceAll(events, again, fmt.Sprint("+", bytes))
		}
	}
	return events
}

// A traced model gives the operators any mixture of layouts; see testdata/traces/operators.py.
func TestOperatorsAreTheRealOnes(t *testing.T) {
	for _, line := range readLines(t, "testdata/traces/operators.txt") {
		parts := strings.Split(line, "|")
		var operands [3]Tensor
		for i, form := range strings.Fields(parts[1]) {
			layout, _, strided := strings.Cut(form, "-")
			operands[i] = Tensor{Layout: conv.Layout(layout), Strided: strided}
		}
		c, l := newCase(t, parts[0]), NewLedger(newEnv(t, "2.10"))
		enabled, mask, _ := strings.Cut(parts[2], " ")
		l.EnableCuDNN(enabled == "True")
		l.hasCuBLAS = [2]bool{true, true}
		var choice Choice
		if mask == "000" {
			_, choice = l.Convolution(c, operands[0], operands[1], workspaces(5000))
		} else {
			_, choice = l.ConvolutionBackward(c, operands[2], operands[0], operands[1], Mask{Input: mask[0] == '1', Weight: mask[1] == '1'}, workspaces(5000))
		}
		if got, want := tidy(events(l.Allocations())), tidy(strings.Fields(parts[3])); got != want {
			t.Errorf("%s (%s)\n got %s\nwant %s", strings.Join(parts[:3], "|"), choice.Kernel, got, want)
		}
	}
}
