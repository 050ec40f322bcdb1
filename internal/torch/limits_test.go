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
