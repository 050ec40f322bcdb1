package nvml_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/host/nvml"
	"github.com/convcliff/convcliff/internal/testkit/nvmltest"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestABI(t *testing.T) {
	declared := regexp.MustCompile(`(?m)^\tX\([^,]+, (\w+),`).FindAllStringSubmatch(string(must(os.ReadFile("declarations.h"))), -1)
	if len(declared) < 15 {
		t.Fatalf("found only %d declarations", len(declared))
	}
	for _, name := range []string{"headers-cuda12", "headers-cuda13"} {
		target := must(filepath.Glob(filepath.Join(testenv.Prefix(t, name), "targets", "*-linux")))[0]
		cc := exec.Command(testenv.Program(t, "cc", "gcc"), "-std=gnu11", "-fsyntax-only", "-Wno-deprecated-declarations", "-I", target+"/include", "testdata/abi.c")
		if output, err := cc.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
		// NVIDIA's link-time stub exports what its drivers do.
		stub := string(must(os.ReadFile(target + "/lib/stubs/libnvidia-ml.so")))
		for _, m := range declared {
			if !strings.Contains(stub, m[1]+"\x00") {
				t.Errorf("%s has no %s", name, m[1])
			}
		}
	}
}

func TestReadings(t *testing.T) {
	for _, driver := range []string{"-DNEW_DRIVER", "-DOLD_DRIVER"} {
		t.Run(driver, func(t *testing.T) {
			fake := nvmltest.Build(t, driver)
			for key, value := range map[string]any{"gpus": 3, "open.0": 4, "used.2": 5 * units.GiB, "clock.2": 900, "reasons.2": 0x25, "processes.2": 40} {
				fake.Set(t, key, value)
			}
			lib := must(nvml.OpenPath(fake.Path))
			if got := must(lib.DriverVersion()); got != "999.00.01" {
				t.Errorf("driver %q", got)
			}
			if list := must(lib.Devices()); len(list) != 2 || list[0].Index != 1 || list[1].UUID != nvmltest.UUID(2) {
				t.Errorf("devices %+v, want 1 and 2, since 0 is denied", list)
			}
			d := must(lib.ByCUDAUUID([16]byte{3: 0xa2}))
			if used, total, err := d.Memory(); used != 5*units.GiB || total != 80*units.GiB || err != nil {
				t.Errorf("memory %d of %d, %v; the driver's share must be in neither", used, total, err)
			}
			if got := must(d.Clocks()); got != (nvml.Clocks{SMMHz: 900, MaxSMMHz: 1410, MemoryMHz: 1593}) {
				t.Errorf("clocks %+v", got)
			}
			if got := must(d.Throttling()); !slices.Equal(got, []string{"power_cap", "thermal"}) {
				t.Errorf("throttling %q", got)
			}
			for container := range 2 {
				fake.Set(t, "container", container)
				if got := must(d.OtherProcesses()); got != 39 {
					t.Errorf("container=%d: %d other processes", container, got)
				}
			}
			if err := lib.Close(); err != nil {
				t.Fatal(err)
			}
			_, _, err := d.Memory()
			wantError(t, err, "cannot read the memory of GPU 2: Uninitialized")
		})
	}
}

func TestSliceHasItsOwnMemoryAndItsCardsClocks(t *testing.T) {
	fake := nvmltest.Build(t)
	fake.Set(t, "gpus", 2)
	fake.Set(t, "mig.1", "MIG-000000b0-0000-0000-0000-000000000000")
	d := must(must(nvml.OpenPath(fake.Path)).ByCUDAUUID([16]byte{3: 0xb0}))
	if _, total, _ := d.Memory(); total != 40*units.GiB || d.Index != 1 || must(d.Clocks()).SMMHz != 1410 {
		t.Errorf("slice %+v has %d bytes", d, total)
	}
}

func TestFaults(t *testing.T) {
	fake := nvmltest.Build(t)
	_, err := nvml.OpenPath(filepath.Join(t.TempDir(), "libnvidia-ml.so.1"))
	wantError(t, err, "no NVIDIA driver was found")
	_, err = nvml.OpenPath("libm.so.6")
	wantError(t, err, "lacks the function")
	for status, text := range map[int]string{9: "driver is not loaded", 18: "needs a restart", 4: "Insufficient Permissions"} {
		fake.Set(t, "init", status)
		_, err = nvml.OpenPath(fake.Path)
		wantError(t, err, text)
	}
	fake.Set(t, "init", 0)
	lib := must(nvml.OpenPath(fake.Path))
	_, err = lib.ByUUID(nvmltest.UUID(7))
	wantError(t, err, "Not Found")
	fake.Set(t, "gpus", 0)
	_, err = lib.Devices()
	wantError(t, err, "shows no GPU")
}
