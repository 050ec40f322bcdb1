package plot

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

func TestChannelCliffChart(t *testing.T) {
	wantText(t, drawn(t, planned(t, "channel-cliff", engine.Options{}), Options{}),
		"Peak memory jumps 9.6× from 62 to 63 input channels (PyTorch 1.13.1)",
		"Conv3d(C, 32, 3, padding=1) on 1×C×370×370×250", "in_channels (C)", "a100-80gb holds 79.26 GiB",
		"peak 11.99 GiB → 114.49 GiB (9.6×), leaves cuDNN, out of memory", "108.44 GiB", "does not call cuDNN",
		"(PyTorch 2.10.0): peak 11.99 GiB → 6.06 GiB (-49.5%), loses tensor cores",
		"cuDNN eng22, tensor cores", "PyTorch's slow_conv_dilated3d", "cuDNN eng0, no tensor cores",
		"PyTorch 1.13.1 with cuDNN 8.5.0", "72 planned", "10 derived", "in place of 8.5.0", "!…")
}

func TestEveryPresetIsDrawnCleanly(t *testing.T) {
	for _, preset := range sweeps.Presets() {
		t.Run(preset, func(t *testing.T) {
			records := planned(t, preset, engine.Options{}, "cudnn=9.10.2")
			wantText(t, drawn(t, records, Options{}), "Peak memory", "Evidence:", "!…")
			must(t, Save(filepath.Join(t.TempDir(), "report.html"), records, Options{}))
		})
	}
}

func comparisonText(t *testing.T, c *results.Comparison) string {
	t.Helper()
	d, err := newDiff(c)
	must(t, err)
	drawing, err := d.draw(request{title: "title"})
	must(t, err)
	checked(t, drawing)
	path := filepath.Join(t.TempDir(), "change.svg")
	must(t, SaveComparison(path, c, Options{}))
	svg, err := os.ReadFile(path)
	must(t, err)
	return svgText(t, string(svg))
}

func TestWorkspaceRegressionIsCharted(t *testing.T) {
	testenv.CuDNN(t, "9.17")
	testenv.CuDNN(t, "9.20")
	layer := []string{"torch=2.10", "cudnn=9.17,9.20", "batch=2", "out_channels=64", "size=128", "kernel=3", "padding=1", "layout=channels_last"}
	for channels, want := range map[string][]string{
		"64":       {"cuDNN 9.17.1 → cuDNN 9.20.0: 1 of 1 case gets worse", "workspace 1.00 GiB → 2.00 GiB (2.0×)", "eng48", "eng38"},
		"48..80:8": {"Peak memory, new ÷ old", "Worse:", "in_channels (C)"},
	} {
		c, err := results.CompareBy(planned(t, "", engine.Options{}, append(layer, "in_channels="+channels)...), "cudnn")
		must(t, err)
		wantText(t, comparisonText(t, c), want...)
	}
}

func TestHistoryShowsARegressionAndItsCure(t *testing.T) {
	records := planned(t, "", engine.Options{}, "torch=2.8,2.9.1,2.10", "dtype=bf16", "in_channels=96", "out_channels=96", "size=6x626x626", "kernel=3")
	want := []string{"peak 1.40 GiB → 8.23 GiB (5.9×), leaves cuDNN", "peak 8.23 GiB → 1.40 GiB (-83.0%), moves to cuDNN"}
	wantText(t, drawn(t, records, Options{}), append(want, "Peak memory jumps 5.9× from PyTorch 2.8.0 to PyTorch 2.9.1")...)
	c, err := results.CompareBy(records, "torch")
	must(t, err)
	wantText(t, comparisonText(t, c), append(want, "!compared")...)
}

func TestThePassWithoutTensorCoresIsNamed(t *testing.T) {
	wantText(t, drawn(t, planned(t, "vit-patch-3d", engine.Options{}), Options{}), "no tensor cores in fwd, dgrad")
}

func TestPlansAreRanked(t *testing.T) {
	records := planned(t, "", engine.Options{AllPlans: true}, "torch=2.10", "dtype=fp16", "pass=train", "in_channels=64", "out_channels=64", "size=32", "kernel=3")
	wantText(t, drawn(t, records, Options{}), "as cuDNN ranks them", "fwd: ", "dgrad: ", "wgrad: ", "rank 1", "chosen")
}

func TestUnknownWorkspacesAreLowerBounds(t *testing.T) {
	records := planned(t, "channel-cliff", engine.Options{}, "cudnn=none", "torch=2.10", "in_channels=32..40")
	wantText(t, drawn(t, records, Options{}), "at least: the workspace is unknown", "unknown cuDNN plan", "9 derived (arithmetic alone)", "!planned (")
	wantText(t, drawn(t, records[:1], Options{}), "≥ 4.08 GiB", "workspace unknown")
	_, err := tryDraw(records, Options{Y: "workspace"})
	wantText(t, err.Error(), "no record has a figure for workspace", "cudnn install")
}
