package model_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/convcliff/convcliff/internal/model/trace"
)

// With the argument "anew", the tracer's memory of calls forgets all that it is told.
const repeatingScript = `import itertools, sys, torch
from torch import nn
class Forgetful(dict):
    def __setitem__(self, key, value): pass
trace = torch.overrides._get_current_function_mode_stack()[0]._trace
memory = Forgetful if sys.argv[1] == "anew" else dict
trace.known_results, trace.elementwise_types = memory(), memory()
net = nn.Sequential(
    nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect"), nn.InstanceNorm2d(8, track_running_stats=True),
    nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.ReLU(),
    nn.ConvTranspose2d(8, 8, 2, 2), nn.Linear(60, 32), nn.LayerNorm(32)).cuda()
kept, both = [], (False, True)
def tile(mode, amp, layout, cudnn):
    torch.backends.cudnn.enabled = cudnn
    with mode(), torch.autocast("cuda", enabled=amp):
        for trains in (True, False, False):
            kept.append(net.train(trains)(torch.empty(2, 8, 32, 32, device="cuda").to(memory_format=layout)))
modes, layouts = (torch.no_grad, torch.inference_mode), (torch.contiguous_format, torch.channels_last)
list(itertools.starmap(tile, itertools.product(modes, both, layouts, both)))
print("layers", sum(hasattr(known, "operators") for known in trace.known_results.values()) > 0)
`

func TestRememberedCallsGiveTheSameReport(t *testing.T) {
	target := planned(t, "rtx-3090")
	t.Chdir(t.TempDir())
	if err := os.WriteFile("run.py", []byte(repeatingScript), 0o600); err != nil {
		t.Fatal(err)
	}
	f := open(t, "2.10", target, "run.py")
	var reports []string
	for _, how := range []string{"anew", "remembered"} {
		run := f.run(trace.Request{Script: []string{"run.py", how}})
		run.Subject = ""
		text, err := json.Marshal([]any{run.Report, run.Timeline})
		if err != nil {
			t.Fatal(err)
		}
		reports = append(reports, string(text))
	}
	if reports[0] != reports[1] {
		t.Errorf("without memory:\n%.2000s\nwith it:\n%.2000s", reports[0], reports[1])
	}
	if said := rows(f.output(), "layers"); len(said) != 2 || said[0][0] != "False" || said[1][0] != "True" {
		t.Errorf("whether layers were remembered: %v", said)
	}
}
