package devices_test

import (
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

func TestRealCuDNNKnowsEachArchitecture(t *testing.T) {
	var typical []string
	for _, p := range devices.All() {
		if p.Name == p.Architecture().Typical {
			typical = append(typical, p.Name)
		}
	}
	for _, version := range []string{"9.10.2", "9.12.0"} {
		checkPlans(t, version, typical)
	}
}

func TestRealCuDNNKnowsEachCard(t *testing.T) {
	names := []string{"sm86-12gb", "sm100-24gb-16sms"}
	for _, p := range devices.All() {
		names = append(names, p.Name)
	}
	checkPlans(t, "9.20.0", names)
}

// checkPlans tries those of the cards that the cuDNN is allowed to plan for. For a card that it does not
// know, cuDNN answers with generic engines. So a pair is sound if a plain fp16 layer gets tensor cores in
// every pass, on a card that has them.
func checkPlans(t *testing.T, version string, names []string) {
	t.Helper()
	if !dl.Available {
		t.Skip(dl.ErrUnavailable)
	}
	library := testenv.CuDNN(t, version)
	c := conv.New(32, 32, conv.Shape{64, 64, 64}, conv.Shape{3})
	c.DType, c.Pass, c.Padding = conv.FP16, conv.Train, conv.Shape{1}
	b := engine.New(engine.Options{Python: "none", Jobs: 1})
	defer b.Close()
	for _, name := range names {
		p, err := devices.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		if p.Plannable(version) != nil {
			continue
		}
		r, err := b.Run(t.Context(), c, engine.Spec{Device: name, Torch: "none", CuDNN: library})
		hasTensorCores := p.DeviceVer >= 700
		if err != nil || r.Evidence != results.Planned || r.TensorCores == nil || *r.TensorCores != hasTensorCores {
			t.Errorf("%s on cuDNN %s: %s %s %s, %v", name, version, r.Status, r.Reason, r.Algorithm, err)
		}
	}
}
