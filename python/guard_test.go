package python_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

const releasesHead = `"""What the guard knows of PyTorch. It is generated from internal/torch: go test ./python -run Releases -update"""

from typing import NamedTuple, Tuple

MAX_ELEMENTS = %d
MAX_COLUMN_BYTES = %d
SLABS_IN_LIMIT = %d


class Rules(NamedTuple):
    """They hold from one release until the next row's."""

    since: Tuple[int, int, int]
    legacy_api: bool
    deterministic_dilation: bool
    half_3d: range  # The values of torch.backends.cudnn.version() under which it is kept from cuDNN.


RELEASES = (
`

func TestTheTableOfReleasesIsCurrent(t *testing.T) {
	want := fmt.Sprintf(releasesHead, torch.GuardElements, torch.GuardColumnBytes, torch.GuardSlabsInLimit)
	var previous torch.GuardRules
	for _, release := range torch.Releases() {
		rules := release.GuardRules()
		if rules == previous {
			continue
		}
		previous = rules
		want += fmt.Sprintf("    Rules((%s), legacy_api=%s, deterministic_dilation=%s, half_3d=range(%d, %d)),\n",
			strings.ReplaceAll(release.Version, ".", ", "),
			phrase.Either(rules.LegacyAPI, "True", "False"), phrase.Either(rules.DeterministicDilationVetoed, "True", "False"),
			version.CuDNNNumber(rules.Half3DVetoed[0]), min(version.CuDNNNumber(rules.Half3DVetoed[1]), 9_999_999))
	}
	want += ")\n"
	const path = "convcliff/_releases.py"
	if testenv.Updating() {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is out of date; go test ./python -run Releases -update writes:\n%s", path, want)
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// largeCase draws a case whose tensors or column buffer are within some 30 times of the guard's limits.
func largeCase(r *rand.Rand) conv.Case {
	c := conv.Default()
	c.Dims, c.Batch = pick(r, 1, 2, 3, 3), pick[int64](r, 1, 1, 2, 64)
	c.InChannels, c.OutChannels = pick[int64](r, 4, 64), pick[int64](r, 4, 64, 128)
	c.Groups = pick(r, 1, 1, 2, 4, c.InChannels)
	c.DType, c.Layout = pick(r, conv.FP16, conv.BF16, conv.FP32, conv.FP64), pick(r, conv.Contiguous, conv.ChannelsLast)
	c.Transposed, c.Deterministic = r.IntN(4) == 0, r.IntN(3) == 0
	c.PaddingSame = !c.Transposed && r.IntN(5) == 0
	pointwise := r.IntN(8) == 0
	for range c.Dims {
		c.Size = append(c.Size, 8+r.Int64N([]int64{30_000_000, 8000, 500}[c.Dims-1]))
		c.Kernel = append(c.Kernel, pick[int64](r, 1, 2, 3, 3))
		c.Stride, c.Dilation = append(c.Stride, pick[int64](r, 1, 1, 2)), append(c.Dilation, pick[int64](r, 1, 1, 1, 2))
		c.Padding = append(c.Padding, r.Int64N(3))
	}
	if pointwise {
		c.Kernel = conv.Shape{1}
	}
	if c.PaddingSame {
		c.Stride = nil
	}
	if c.Transposed {
		c.OutputPadding = conv.Shape{pick[int64](r, 0, 0, 1)}
	}
	return c.Normalize()
}

func TestTheGuardDecidesAsTheRulesDo(t *testing.T) {
	t.Parallel()
	type question struct {
		Case       conv.Case `json:"case"`
		Torch      string    `json:"torch"`
		CuDNN      int       `json:"cudnn"`
		Enabled    bool      `json:"enabled"`
		Capability int       `json:"capability"`
	}
	var questions []question
	var want []string
	r := rand.New(rand.NewPCG(1, 2))
	bare, _ := torch.Lookup(torch.None)
	for _, release := range append(torch.Releases(), bare) {
		for asked := 0; asked < 150; {
			c := largeCase(r)
			if c.Validate() != nil {
				continue
			}
			asked++
			env := torch.Env{
				Release: release, CuDNN: pick(r, release.CuDNN, release.CuDNN, "9.7.1", "9.8.0", "9.14.0", "9.15.0"),
				CuDNNOff: r.IntN(10) == 0, DeviceVer: pick(r, 750, 800, 900),
			}
			questions = append(questions,
				question{c, release.Version, version.CuDNNNumber(env.CuDNN), !env.CuDNNOff, env.DeviceVer / 100})
			count, axis := torch.GuardSlabs(c, env)
			answer := fmt.Sprintf("%d slabs along %s", count, phrase.Either(axis == torch.BatchAxis, "0", strconv.Itoa(axis+2)))
			want = append(want, phrase.Either(count > 1, answer, "whole"))
		}
	}
	text, _ := json.Marshal(questions)
	cmd := fromSource(t, testenv.Python(t, "2.10"), testFile(t, "decide.py"))
	cmd.Stdin = bytes.NewReader(text)
	got := strings.Split(strings.TrimSpace(run(t, cmd)), "\n")
	if len(got) != len(want) {
		t.Fatalf("%d answers to %d questions", len(got), len(want))
	}
	for i, q := range questions {
		if got[i] != want[i] {
			t.Fatalf("%+v: the guard says %s, and the rules %s", q, got[i], want[i])
		}
	}
	if whole := strings.Count(strings.Join(want, " "), "whole"); whole < len(want)/4 || whole > len(want)*3/4 {
		t.Errorf("%d of %d cases stay whole, which tests one side too little", whole, len(want))
	}
}

func TestGuard(t *testing.T) {
	for _, release := range []string{"1.13", "2.16"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			run(t, fromSource(t, testenv.Python(t, release), testFile(t, "test_guard.py")))
		})
	}
}

func TestTheGuardUnderTransforms(t *testing.T) {
	testFile(t, "test_guard.py") // It has the helpers.
	for _, release := range []string{"1.13", "2.10", "2.16"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			run(t, fromSource(t, testenv.Python(t, release), testFile(t, "test_guard_transforms.py")))
		})
	}
}

// The target is under 10 µs more for a call that is not split.
func BenchmarkGuardOnACallThatIsNotSplit(b *testing.B) {
	for _, release := range []string{"1.13", "2.16"} {
		b.Run("torch="+release, func(b *testing.B) {
			var worst float64
			for b.Loop() {
				out := run(b, fromSource(b, testenv.Python(b, release), testFile(b, "overhead.py")))
				microseconds, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
				if err != nil {
					b.Fatal(err)
				}
				worst = max(worst, microseconds)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(worst, "µs-more/call")
			if worst >= 10 {
				b.Errorf("a call costs %.1f µs more, and the target is under 10", worst)
			}
		})
	}
}
