//go:build linux

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

var timedScripts = map[string]string{
	// A CT scan in 441 like tiles.
	"tiles.py": `import torch
from monai.inferers import sliding_window_inference
from monai.networks.nets import DynUNet
net = DynUNet(3, 1, 3, [3] * 6, [1, 2, 2, 2, 2, 2], [2] * 5).cuda().eval()
with torch.no_grad(), torch.autocast("cuda"):
    sliding_window_inference(torch.zeros(1, 1, 512, 512, 640, device="cuda"), (128,) * 3, 1, net, overlap=0.5)
`,
	"train.py": `import sys, torch, torchvision
batch = int(sys.argv[1])
net = torchvision.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.AdamW(net.parameters())
for step in range(1000):
    x = torch.randn(batch, 3, 224, 224, device="cuda")
    y = torch.zeros(batch, dtype=torch.long, device="cuda")
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(net(x), y).backward()
    optimizer.step()
`,
}

// BenchmarkModelCommands times whole commands that trace a model or a script, with Python's start.
func BenchmarkModelCommands(b *testing.B) {
	testenv.CuDNN(b, "9.10.2")
	b.Setenv("CONVCLIFF_PYTHON", testenv.Python(b, "2.10"))
	dir := b.TempDir()
	for name, text := range timedScripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	for _, row := range [][2]string{
		{"tiles", "model --device a100-80gb -- tiles.py"},
		{"fit", "fit --device rtx-3060-12gb --vary N=1..2048 -- train.py {N}"},
		{"remedies", "model torchvision.models:densenet201 --device rtx-4090 --input 256x3x224x224 --train"},
	} {
		b.Run(row[0], func(b *testing.B) {
			var total float64
			for b.Loop() {
				seconds, _ := timeAndMemory(b, convcliffIn(dir, strings.Fields(row[1])...))
				total += seconds
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/float64(b.N), "s")
		})
	}
}
