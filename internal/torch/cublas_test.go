package torch

import (
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

func TestTheEnvironmentSizesCuBLASsWorkspace(t *testing.T) {
	for config, want := range map[string]int64{
		":4096:8": 32 * units.MiB, ":16:8": 128 * units.KiB, ":4096:2:16:8": cublasBytes, ":0:0": 0,
		"": cublasBytes, "4096": cublasBytes,
	} {
		l := NewLedger(newEnv(t, "2.10.0"))
		l.SetCuBLASConfig(":1:1")
		l.SetCuBLASConfig(config)
		l.UseCuBLAS(false)
		if got := l.Allocated(); got != want {
			t.Errorf("%q gives %d B, want %d", config, got, want)
		}
	}
}
