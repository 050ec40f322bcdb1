package cmdline

import (
	"os/exec"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

func TestCommand(t *testing.T) {
	c := conv.New(8, 16, conv.Shape{32, 40}, conv.Shape{3})
	c.Bias, c.Benchmark = false, true
	const layer = "convcliff explain --in-channels 8 --out-channels 16 --size 32x40 --kernel 3 --bias=false --benchmark "
	for want, target := range map[string]results.Target{
		"--device a100-80gb --torch 1.13.1":                         {Device: "a100-80gb", Torch: "1.13.1", CuDNN: "8.5.0", CapacityBytes: 85100068864},
		"--device 'a b' --torch none --cudnn 9.20.0 --memory 24GiB": {Device: "a b", Torch: "none", CuDNN: "9.20.0", CapacityBytes: 24 << 30},
	} {
		if got := Command("explain", c, target); got != layer+want {
			t.Errorf("got %s", got)
		}
	}
}

func TestTheShellGetsQuotedTextBack(t *testing.T) {
	for _, text := range []string{"", "plain", "it's $(echo no) `no` \"x\" \\ *", "~"} {
		if out, err := exec.Command("sh", "-c", "printf %s "+Quote(text)).Output(); string(out) != text || err != nil {
			t.Errorf("%q came back as %q, %v", text, out, err)
		}
	}
}
