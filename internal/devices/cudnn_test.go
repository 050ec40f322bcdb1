package devices_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/dl"
	"github.com/convcliff/convcliff/internal/testenv"
	"github.com/convcliff/convcliff/results"
)

// For a card that it does not know, cuDNN answers with generic engines. So a
// pair is sound if a plain fp16 layer gets tensor cores in every pass.
func TestRealCuDNNKnowsEachPlannableCard(t *testing.T) {
	if !dl.Available {
		t.Skip(dl.ErrUnavailable)
	}
	cards := map[string]devices.Profile{}
	for _, p := range devices.All() {
		cards[p.Name] = p
	}
	b200 := cards["b200"]
	for _, deviceVer := range []int{1030, 1210} { // Supported, with no built-in profile.
		path := filepath.Join(t.TempDir(), "card.json")
		text := strings.Replace(string(b200.CuDNNJSON()), `"deviceVer":1000`, fmt.Sprint(`"deviceVer":`, deviceVer), 1)
		err := os.WriteFile(path, []byte(text), 0o644)
		if err == nil {
			cards[path], err = devices.Load(path)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	c := conv.New(32, 32, conv.Shape{64, 64, 64}, conv.Shape{3})
	c.DType, c.Pass, c.Padding = conv.FP16, conv.Train, conv.Shape{1}
	b := bench.New(bench.Options{Python: "none", Jobs: 1})
	defer b.Close()
	for _, version := range []string{"9.10.2", "9.12.0", "9.20.0"} {
		for name, p := range cards {
			if p.Plannable(version) != nil {
				continue
			}
			r, err := b.Run(t.Context(), c, bench.Target{Device: name, Torch: "none", CuDNN: testenv.CuDNN(t, version)})
			if err != nil || r.Evidence != results.Planned || r.TensorCores == nil || !*r.TensorCores {
				t.Errorf("%s on cuDNN %s: %s %s %s, %v", name, version, r.Status, r.Reason, r.Algorithm, err)
			}
		}
	}
}
