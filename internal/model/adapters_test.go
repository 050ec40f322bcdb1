package model_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/model/trace"
)

// addModule writes a module beside the script.
func (s scriptRunner) addModule(t *testing.T, path, source string) {
	t.Helper()
	path = filepath.Join(filepath.Dir(s.path), path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
}

// tiledPredictor has the names of nnU-Net's predictor, and like it takes its tiles from a thread.
const tiledPredictor = `import queue, threading, torch

class nnUNetPredictor:
    def _internal_get_sliding_window_slicers(self, depth):
        return [slice(start, start + 8) for start in range(0, depth - 7, 4)]

    def predict(self, depth, classes):
        net = torch.nn.Conv3d(1, classes, 1).cuda().requires_grad_(False)
        scan = torch.empty(1, depth, 512, 512, device="cuda")
        result = torch.zeros(classes, depth, 512, 512, device="cuda")
        tiles, waiting = self._internal_get_sliding_window_slicers(depth), queue.Queue(2)

        def produce():
            for where in tiles:
                waiting.put((scan[None, :, where].clone(), where))
            waiting.put(None)

        threading.Thread(target=produce).start()
        for tile, where in iter(waiting.get, None):
            result[:, where] += net(tile)[0]
        return len(tiles), tiles[-1].stop
`

func TestNNUNetPredictsFromAFewTiles(t *testing.T) {
	scripts := traceScripts(t, "1.13")
	scripts.addModule(t, "nnunetv2/inference/predict_from_raw_data.py", tiledPredictor)
	for _, c := range []struct {
		depth, classes, tiles int
		want                  string
	}{{16, 2, 3, "fits"}, {400, 2, 6, "fits"}, {400, 100, 6, "oom"}} {
		run := scripts.runSource(t, fmt.Sprintf(`from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
assert nnUNetPredictor().predict(%d, %d) == (%d, %[1]d)
`, c.depth, c.classes, c.tiles), trace.Request{})
		isTold := strings.Contains(strings.Join(run.Warnings, "\n"), "nnU-Net was given only 6")
		if outcomeOf(run) != c.want || isTold != (c.tiles == 6) {
			t.Errorf("%+v: %q, with the warnings %q", c, run.Verdict(), run.Warnings)
		}
	}
}

func TestALoggerWhoseListsAreIndexedByEpoch(t *testing.T) {
	prelude, _ := sampledScripts(t)
	run := traceScripts(t, "1.13").runSource(t, prelude+`
history = {"loss": [], "dice": []}

def store(key, value):
    history[key].append(value)

def log(key, value):
    store(key, value)

def look_up(key, epoch):
    return history[key][epoch]

for epoch in range(1000):
    for it in range(20):
        loss = train()
    log("loss", loss)
    log("dice", evaluate())
    print(look_up("loss", epoch), look_up("dice", epoch))
`, trace.Request{})
	if outcomeOf(run) != "fits" || !run.Coverage.Finished {
		t.Errorf("%q, with the warnings %q", run.Verdict(), run.Warnings)
	}
	for _, loop := range run.Coverage.Loops {
		if loop.Ran > 10 {
			t.Errorf("too many like turns were run: %+v", loop)
		}
	}
}

func TestUltralyticsIsFollowedToItsLastEpoch(t *testing.T) {
	scripts := traceScripts(t, "1.13")
	scripts.addModule(t, "site-packages/ultralytics/engine/trainer.py", `def run(train, evaluate, epochs):
    epoch = 0
    while True:
        for i in range(20):
            train()
        final_epoch = epoch + 1 >= epochs
        if final_epoch:
            break
        epoch += 1
    evaluate(16384)
`)
	prelude, _ := sampledScripts(t)
	run := scripts.runSource(t, prelude+`
sys.path.append(sys.path[0] + "/site-packages")
from ultralytics.engine.trainer import run
run(train, evaluate, 100)
`, trace.Request{})
	if outcomeOf(run) != "oom" {
		t.Errorf("the last evaluation was not reached: %q", run.Verdict())
	}
}
