package repro

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReproCShowsThePlansThatCuDNNLoses(t *testing.T) {
	r, dir := alone(t, newBench(t),
		"device=h100 torch=2.10 dtype=bf16 batch=4 in_channels=3 out_channels=768 size=224x224 kernel=16 stride=16"), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "repro.c"), []byte(r.c()), 0o644); err != nil {
		t.Fatal(err)
	}
	const plan = "plan 1 (mode A): eng45{k2=0,k5=3,k14=4}, workspace 7561232 bytes, tensor cores"
	wantIn(t, runC(t, dir, "9.10.2"), plan+" (this cuDNN builds it only on a GPU", "cuDNN 9.12.0 gave it", "!plan 2")
	wantIn(t, runC(t, dir, "9.12"), plan+"\n")
}
