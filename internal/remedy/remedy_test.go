package remedy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

func TestOnlyChangesThatChangeTheCaseAreOffered(t *testing.T) {
	const benchmark = "turn cudnn.benchmark on, to try cuDNN's other plans"
	for settings, want := range map[string]string{
		"":                                "use channels-last, use fp16, use bf16, " + benchmark,
		"dtype=fp16 layout=channels_last": "use the contiguous layout, use bf16, use fp32, " + benchmark,
		"tf32=false deterministic=true":   "use channels-last, use fp16, use bf16, allow TF32, allow non-deterministic algorithms",
		"dtype=bf16 tf32=false":           "use channels-last, use fp16, use fp32, " + benchmark,
		"padding_mode=reflect padding=1":  "use channels-last, use fp16, use bf16, pad with zeros, " + benchmark,
		"in_channels=20":                  "use channels-last, use fp16, use bf16, " + benchmark + ", widen the layer to 24 → 16 channels, narrow the layer to 16 → 16 channels",
		"in_channels=3":                   "use channels-last, use fp16, use bf16, " + benchmark + ", widen the layer to 8 → 16 channels",
		"in_channels=20 groups=4":         "use channels-last, use fp16, use bf16, " + benchmark,
		"size=32 dims=1":                  "use fp16, use bf16, " + benchmark,
	} {
		c := conv.Default()
		for _, setting := range strings.Fields("in_channels=16 out_channels=16 size=32 kernel=3 " + settings) {
			key, value, _ := strings.Cut(setting, "=")
			if err := c.Set(key, value); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, change := range OfCase(c.Normalize()) {
			got = append(got, change.Text)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q gives %q", settings, got)
		}
	}
}

func TestWhatCures(t *testing.T) {
	for _, c := range []struct {
		record results.Record
		want   string
	}{
		{results.Record{Status: results.OK}, "true"},
		{results.Record{Status: results.OK, PeakIs: results.PeakAtLeast}, "null"},
		{results.Record{Status: results.OOM, PeakIs: results.PeakAtLeast}, "false"},
		{results.Record{Status: results.Crashed}, "false"},
		{results.Record{Status: results.OK, Faults: []string{"any"}}, "false"},
		{results.Record{Status: results.OK, WarningCodes: []string{warning.CardUnsupported}}, "false"},
	} {
		if got, _ := json.Marshal(OutcomeOf(&c.record).Cures()); string(got) != c.want {
			t.Errorf("%+v gives %s", OutcomeOf(&c.record), got)
		}
	}
}

func TestAWeightierObjectionOutranksAllLighterOnes(t *testing.T) {
	bestFirst := []Rank{
		{PeakBytes: 1}, {PeakBytes: 9}, {NeedsInstalling: true}, {Slower: true}, {Slower: true, NeedsInstalling: true},
		{ChangesOutput: true}, {ChangesOutput: true, Slower: true, NeedsInstalling: true}, {Unknown: true},
	}
	for i := 1; i < len(bestFirst); i++ {
		if bestFirst[i-1].Compare(bestFirst[i]) >= 0 {
			t.Errorf("%+v is not before %+v", bestFirst[i-1], bestFirst[i])
		}
	}
}

func TestAllocatorSettingsSuitTheRelease(t *testing.T) {
	for _, c := range []struct{ release, inForce, want string }{
		{"1.13", "", "max_split_size_mb:128"},
		{"2.10", "", "expandable_segments:True max_split_size_mb:128"},
		{"1.13", "max_split_size_mb:512", "max_split_size_mb:128"},
		{"1.13", "max_split_size_mb:128", ""},
		{"none", "", ""},
	} {
		release, err := torch.Lookup(c.release)
		var got []string
		for _, change := range AgainstFragments(torch.Env{Release: release, Allocator: c.inForce}) {
			got = append(got, change.Settings)
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}
