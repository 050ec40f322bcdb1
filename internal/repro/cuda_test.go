package repro

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/torchtest"
)

func TestReproPyAsCUDACodeGetsTheReportsPeak(t *testing.T) {
	report := alone(t, newBench(t), unet+"torch=2.10 cudnn=9.10.2 in_channels=62")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "repro.py"), []byte(report.python()), 0o644); err != nil {
		t.Fatal(err)
	}
	record := report.bad.record
	wantIn(t, outputOf(t, dir, []string{"PYTORCH_CUDA_ALLOC_CONF="}, torchtest.OnA100(t), "repro.py"),
		"cuDNN 91002", "A100", "ran: first call", fmt.Sprintf("max_memory_allocated: %d bytes", *record.PeakBytes))
}
