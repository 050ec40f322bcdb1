package torch

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

func TestLimitsAreTheRealOnes(t *testing.T) {
	probed(t, "limits.txt", func(env Env, question, want string) {
		words := strings.Fields(question)
		call := Call{Kernel: words[0], ChannelsLast: words[1] == "channels_last"}
		for i, shape := range []*conv.Shape{&call.Input, &call.Output} {
			for length := range strings.SplitSeq(words[2+i], "x") {
				part, _ := conv.ParseShape(length)
				*shape = append(*shape, part...)
			}
		}
		if call.Kernel == "_adaptive_avg_pool2d" && want == "b" {
			return // It lacked shared memory, which is the card's limit and not the release's.
		}
		got := "f"
		if env.Release.Refuses(call) == "" {
			call.Kernel += "_backward"
			got = "b"
			if env.Release.Refuses(call) == "" {
				got = "o"
			}
		}
		if got != want {
			t.Errorf("%s under %s: %s, want %s", question, env.Release.Version, got, want)
		}
	})
}

func TestReleasesOlderThanTheProbesHaveTheirOwnLimitOrADoubt(t *testing.T) {
	upsample := func(batch int64) Call {
		return Call{"upsample_nearest2d", conv.Shape{batch, 64, 512, 512}, conv.Shape{batch, 64, 1024, 1024}, true}
	}
	for name, want := range map[string]struct{ refuses, mayRefuse bool }{
		"1.13": {true, true}, "2.0": {true, true}, "2.1": {false, true}, "2.2": {false, false},
	} {
		release := newEnv(t, name).Release
		if why := release.Refuses(upsample(32)); (why != "") != want.refuses ||
			release.MayRefuse(upsample(32)) != want.mayRefuse {
			t.Errorf("%s: %q, want %+v", name, why, want)
		}
		if release.Refuses(upsample(31)) != "" || release.MayRefuse(upsample(31)) {
			t.Errorf("%s objects to a batch of 31", name)
		}
	}
}
