package intake

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

const (
	layer = "Conv3d(96, 96, kernel_size=(3, 3, 3))\n"
	issue = layer + "PyTorch version: 1.13.1\nGPU 0: NVIDIA GeForce RTX 3090\n"
	// request is the layer's column buffer in bf16.
	request = "CUDA out of memory. Tried to allocate 7.52 GiB"
)

func resolved(t *testing.T, source, settings string) Request {
	t.Helper()
	e := engine.New(engine.Options{Python: "none"})
	t.Cleanup(e.Close)
	given := &Given{Source: source, Inputs: []string{"1x96x6x626x626"}, Keys: Keys{"dtype": {"bf16"}}}
	for _, setting := range strings.Fields(settings) {
		key, value, _ := strings.Cut(setting, "=")
		given.Keys[key] = []string{value}
	}
	r, err := Resolve(t.Context(), e, given)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAFlagWinsOverTheTextAndTheTextOverTheDefault(t *testing.T) {
	for _, c := range []struct {
		source, settings, device, torch string
		isAssumed, isDoubted            bool
	}{
		{layer, "", "", "", false, false},
		{issue, "", "rtx-3090", "1.13.1", false, false},
		{issue, "device=h100-sxm torch=2.10", "h100-sxm", "2.10", false, false},
		{issue + request, "", "rtx-3090", "1.13.1", false, false},
		{layer + request, "", "", "2.9.1", true, false},
		{layer + request, "torch=2.10", "", "2.10", false, false},
		{layer + "PyTorch version: 1.2.0", "", "", "", false, true},
	} {
		r := resolved(t, c.source, c.settings+" cudnn=none")
		if r.Target.Device != c.device || !strings.HasPrefix(r.Target.Torch, c.torch) || (r.Target.Torch == "") != (c.torch == "") ||
			r.ReleaseIsAssumed != c.isAssumed || (len(r.Notes.Doubts()) > 0) != c.isDoubted {
			t.Errorf("%q with %q gives %+v, assumed %v, doubts %q", c.source, c.settings, r.Target, r.ReleaseIsAssumed, r.Notes.Doubts())
		}
		if warned := len(r.WithoutError().Notes.Texts()) > 0; warned != (c.isAssumed || c.isDoubted) {
			t.Errorf("%q with %q warns %q", c.source, c.settings, r.WithoutError().Notes.Texts())
		}
	}
}

// The layers have the same column buffer, and differ in the output that they hold by then.
func TestWhatIsAllocatedChoosesAmongLayersThatMakeTheRequest(t *testing.T) {
	const layers = "Net(\n  (wide): Conv3d(96, 384, kernel_size=3)\n  (middle): Conv3d(96, 192, kernel_size=3)\n" +
		"  (narrow): Conv3d(96, 96, kernel_size=3)\n)\n"
	for allocated, want := range map[string]int64{"": 384, "9.00 GiB": 384, "1.20 GiB": 96, "1001.85 MiB": 192} {
		message := request
		if allocated != "" {
			message += " (GPU 0; 79.21 GiB total capacity; " + allocated + " already allocated)"
		}
		if r := resolved(t, layers+message, "cudnn=none torch=2.9.0"); r.Case.OutChannels != want {
			t.Errorf("with %q allocated: %s", allocated, r.Inferred)
		}
	}
}

// PyTorch 2.9.1 gives this layer to cuDNN from 9.15 on, and 2.9.0 never does.
func TestTheNamedCuDNNCountsUnderEveryRelease(t *testing.T) {
	testenv.CuDNN(t, "9.20")
	if r := resolved(t, layer+request, "cudnn=9.20"); r.Target.Torch != "2.9.0" {
		t.Errorf("got %+v", r.Target)
	}
}

func TestACuDNNThatIsNotHereIsLeftOutWithAWarning(t *testing.T) {
	testenv.CuDNN(t, "9.10.2")
	testenv.CuDNN(t, "9.20")
	for version, want := range map[string]string{"9.20.0": "9.20.0", "9.10.2": "", "9.99.0": ""} {
		r := resolved(t, layer+"torch==2.9.1\nnvidia-cudnn-cu12=="+version, "")
		if isDoubted := len(r.Notes.Texts()) > 0 && len(r.Notes.Doubts()) > 0; r.Target.CuDNN != want || isDoubted != (version == "9.99.0") {
			t.Errorf("%s gives %+v, %q", version, r.Target, r.Notes.Texts())
		}
	}
}
