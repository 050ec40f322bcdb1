package selftest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/testkit/torchtest"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// The imitation of PyTorch is itself the fault where it is used: it gives every layer a peak of 1 MiB and 2 ms.
func TestAPlantedFaultShowsInEachCheck(t *testing.T) {
	r := newRig(t)
	imitation := r.Python(t)
	for _, c := range []struct {
		check, python, settings string
		layers                  int
		outcome                 Outcome
		pattern                 string
	}{
		{"the card's description", "none", "plans_as=860", 0, Differs, "deviceVer: the row has 800, and the card 860"},
		{"results, backend API", "none", "fault.24=wrong fault_engine=25", 3, Failed, "^2 of 3.*\n.*dgrad plan eng25.* differs"},
		{"results, backend API", "none", "fault.24=refuse fault_engine=25", 3, Failed, "^2 of 3.*\n.*eng25.* passed over"},
		{"results, backend API", "none", "fault.24=refuse", 7, Failed, "^0 of 7"},
		{"results, legacy API", "none", "fault.24=wrong fault_engine=0", 1, Failed, "candidate IMPLICIT_GEMM.* wrong results"},
		{"results, legacy API", "none", "fault.24=refuse fault_engine=0", 1, Failed, "candidate IMPLICIT_GEMM did not run"},
		{"every candidate", "none", "fault.32=wrong fault_engine=0", 1, Failed, "candidate eng0.* wrong results"},
		{"planned against live plans", "none", "plans_as=900", 3, Differs, "at rank 1, planned eng.* live eng"},
		{"planned against live rankings", "none", "plans_as=900", 3, Differs, `at rank \d+, planned eng.* live eng`},
		{"the U-Net layer, in cuDNN", "none", "fault.32=wrong", 1, Failed, "fwd plan eng47.* differs"},
		{"the U-Net layer, in cuDNN", "none", "memory.0=3", 1, Incomplete, "no memory timeline"},
		{"the U-Net layer, in cuDNN", "none", "total.0=8589934592", 1, NotChecked, "too large for this card"},
		{"the U-Net layer's slowest kernels", "none", "fault.32=sticky", 2, Failed, "running eng0.* for fwd.*ILLEGAL_ADDRESS"},
		{"nnU-Net's layers in training", "none", "fault.32=refuse", 1, Failed, "passed over"},
		{"with and without tensor cores", "none", "fault.64=wrong", 1, Failed, "differs from the CPU"},
		{"with and without tensor cores", "none", "fastest=3", 1, Differs, "without, eng3.* takes 4"},
		{"out of memory", "none", "fault.24=crash", 0, Failed, "the next case is crashed"},
		{"the U-Net layer, in PyTorch", imitation, "", 1, Differs, "PyTorch 1048576 bytes"},
		{"predicted against PyTorch's peaks", imitation, "", 2, Differs, "^0 of 2"},
		{"PyTorch's error for the U-Net layer", imitation, "request=1073741824", 1, Differs, "tried to allocate 1.00 GiB"},
		{"our timer against PyTorch's", imitation, "ms=2", 1, Passed, "^2 of 2"},
		{"our timer against PyTorch's", imitation, "ms=3", 1, Failed, "events 2.000 ms\n.*kernels come to 2.000 ms"},
		{"benchmark's winner", imitation, "", 1, Differs, "PyTorch's has 1048576 bytes"},
		{"the guard against the plain layer", imitation, "", 1, Failed, "did not split"},
		{"PyTorch on the CPU", imitation, "status=crashed", 0, Failed, "did not measure"},
	} {
		o := r.options(t, c.python, c.settings+" torch_cudnn=91002")
		expect(t, mustRun(t, o, only(c.layers, c.check)).Checks[1], c.outcome, c.pattern)
	}
}

func TestPlansThatPlanningLosesAreFound(t *testing.T) {
	o := newRig(t).options(t, "none", "")
	t.Setenv("CONVCLIFF_CACHE", t.TempDir()) // Without cuDNN 9.12, planning cannot bring them back.
	c := mustRun(t, o, only(0, "planned against live rankings")).Checks[1]
	expect(t, c, Differs, `Conv2d\(3, 768.* at rank 1, planned eng22.* live eng45`)
}

func TestAModelThatTakesMoreThanItsTraceDiffers(t *testing.T) {
	defer func(source []byte) { unetSource = source }(unetSource)
	unetSource = []byte(`import sys, torch
class UNet(torch.nn.Conv3d):
    def __init__(self):
        super().__init__(1, 2, 3, padding=1)
    def forward(self, x):
        self.hidden = x.new_empty(0 if "convcliff_worker.tracer.dispatch" in sys.modules else 2**28)
        return super().forward(x)
`)
	report := mustRun(t, newRig(t).options(t, torchtest.OnA100(t), ""), only(0, "a whole model, measured against traced"))
	expect(t, report.Checks[1], Differs, `the trace is off by -\d{10} bytes`)
}

func TestADamagedCuDNNFailsTheGPUAndPlanning(t *testing.T) {
	r := newRig(t)
	o := r.options(t, "none", "")
	part := filepath.Join(r.cudnn, "lib", "libcudnn_heuristic.so.9")
	if err := errors.Join(os.Remove(part), os.WriteFile(part, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, c := range mustRun(t, o, only(0, "planning with no GPU")).Checks {
		expect(t, c, Failed, "libcudnn_heuristic")
	}
}

// On the CPU, kernels do run. The second Python has a PyTorch whose convolution is wrong for a slab.
func TestTheGuardsResultsAreCompared(t *testing.T) {
	layer := small(6, 12, 8)
	layer.Pass = conv.Train
	site := t.TempDir()
	const spoil = `import torch
real = torch.nn.functional.conv3d
for home in torch, torch.nn.functional:
    home.conv3d = lambda x, *rest, **more: real(x, *rest, **more) * (1 if x.numel() == 2 * 16 * 6 * 12 * 8 else 1.1)
`
	if err := os.WriteFile(filepath.Join(site, "sitecustomize.py"), []byte(spoil), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]Outcome{"": Passed, site: Failed} {
		t.Setenv("PYTHONPATH", path)
		guard := func(t *trial) { t.runGuard("cpu", []conv.Case{layer}) }
		trial := &trial{suite: &suite{python: python.Env{Path: testenv.Python(t, "2.10")}}, Check: Check{Outcome: Passed}}
		if err := trial.run(t.Context(), guard); err != nil {
			t.Fatal(err)
		}
		expect(t, trial.Check, want, map[Outcome]string{Passed: "^\n$", Failed: "in slabs a result is off by 0.(1|09)"}[want])
	}
}

func TestACheckThatOverrunsCostsOnlyItself(t *testing.T) {
	r := newRig(t)
	t.Run("a hung call is named, and the check gives up after two", func(t *testing.T) {
		o := r.options(t, "none", "fault.24=hang")
		o.Engine.Timeout = time.Second
		report := mustRun(t, o, only(9, "results, backend API", "the card's description"))
		expect(t, report.Checks[1], Failed, "^0 of 2 .*calls hang.*\n.*while running eng12.* no answer in 1s")
		expect(t, report.Checks[2], Passed, "")
	})
	t.Run("its share runs out, and it gets a second turn before the slowest", func(t *testing.T) {
		var order []string
		waits := func(t *trial) { <-t.ctx.Done(); endOn(t.ctx.Err()) }
		o := r.options(t, "none", "")
		o.Limit = 4 * time.Second
		o.Ended = func(_ *Report, c *Check) error { order = append(order, c.Name+" "+string(c.Outcome)); return nil }
		quick := func(*trial) {}
		mustRun(t, o, []part{{name: "a", starts: 1, run: waits}, {name: "b", starts: 9, run: quick},
			{name: "c", starts: 9, run: quick, last: true}})
		if got := strings.Join(order[1:], ", "); got != "a incomplete, b passed, a incomplete, c passed" {
			t.Error(got)
		}
	})
	t.Run("a slow kernel past the timeout is no failure", func(t *testing.T) {
		o := r.options(t, "none", "fault.32=hang")
		o.Engine.Timeout = time.Second
		report := mustRun(t, o, only(2, "the U-Net layer's slowest kernels"))
		expect(t, report.Checks[1], Incomplete, "running eng0.* a larger --timeout")
	})
}

func TestARunGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t)
	chosen := only(5, "out of memory", "results, backend API", "the card's description")
	stopping := slices.Clone(chosen)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stopping[1].run = func(t *trial) {
		all := t.cases
		t.cases = all[:3]
		t.verifyBackend()
		interrupt()
		t.cases = all[3:]
		t.verifyBackend()
	}
	first, err := run(ctx, r.options(t, "none", ""), stopping)
	if !errors.Is(err, context.Canceled) || first.Unfinished() != 2 {
		t.Fatalf("%v, with %d checks unfinished", err, first.Unfinished())
	}
	expect(t, first.Checks[2], Incomplete, "^3 of 3 .* interrupted")

	o := r.options(t, "none", "")
	o.Earlier = first
	second := mustRun(t, o, chosen)
	expect(t, second.Checks[1], Passed, "the card refused")
	expect(t, second.Checks[2], Passed, "^5 of 5")
	if ran := len(r.Log("live")); ran != 2 || second.Unfinished() > 0 || len(second.Checks[2].Records) != 5 {
		t.Errorf("%d cases ran again, and %d checks are unfinished", ran, second.Unfinished())
	}

	r.Set(t, "name.0", "NVIDIA Other")
	if _, err := run(t.Context(), o, chosen); err == nil || !strings.Contains(err.Error(), "this run has") {
		t.Errorf("another card goes on from the file: %v", err)
	}
}

func TestBudgetsFollowTheArithmetic(t *testing.T) {
	layer := unet(62, conv.Forward) // 3.67e12 operations, and 6.43e9 bytes
	if got := callTime(layer, 132).Round(10 * ms); got != 1520*ms {
		t.Errorf("a call on 132 multiprocessors is allowed %v", got)
	}
	if !fits(layer, 22*units.GiB) || fits(layer, 16*units.GiB) {
		t.Error("the U-Net layer must fit a card of 24 GB, and none of 16")
	}
	queue := []turn{{need: time.Second}, {need: 3 * time.Second}}
	if first, last := firstShare(queue, time.Minute), firstShare(queue[1:], time.Minute); first != 15*time.Second || last != time.Minute {
		t.Errorf("the shares are %v and %v", first, last)
	}
}

func TestACardThatDoesNotShowTheBuffersFails(t *testing.T) {
	trial := &trial{Check: Check{Outcome: Passed}}
	held, idle, peak := int64(4*units.GiB), int64(units.GiB), int64(2*units.GiB)
	trial.checkDevicePeak(&results.Record{Case: unet(62, conv.Forward),
		Measurement: results.Measurement{HeldPeakBytes: &held, DeviceIdleBytes: &idle, DevicePeakBytes: &peak}})
	expect(t, trial.Check, Failed, "rose by only 1.00 GiB")
}
