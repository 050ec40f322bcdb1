//go:build linux && cgo

package cudnn

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// problems covers each pass, type and layout, with shapes that suit each family of engines.
func problems() (list []conv.Problem) {
	for _, dims := range []int{2, 3} {
		for _, layer := range [][3]int64{{1, 1, 1}, {3, 1, 1}, {5, 1, 1}, {3, 2, 1}, {3, 1, 64}} { // kernel, stride, groups
			c := conv.New(64, 64, slices.Repeat(conv.Shape{16}, dims), conv.Shape{layer[0]})
			c.Batch, c.Stride, c.Groups = 8, conv.Shape{layer[1]}, layer[2]
			for _, c.DType = range []conv.DType{conv.FP16, conv.BF16, conv.FP32, conv.FP64} {
				for _, c.Layout = range []conv.Layout{conv.Contiguous, conv.ChannelsLast} {
					for _, pass := range []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad} {
						list = append(list, c.Normalize().Problem(pass))
					}
				}
			}
		}
	}
	return list
}

// inOwnProcess runs the calling test again with a cuDNN, since a process can hold only one.
// It returns that cuDNN's path in the new process, and "" in this one.
func inOwnProcess(t *testing.T, version string) string {
	t.Helper()
	if path := os.Getenv("CONVCLIFF_TEST_CUDNN"); path != "" {
		return path
	}
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), "CONVCLIFF_TEST_CUDNN="+testenv.CuDNN(t, version))
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return ""
}

func describe(t *testing.T, library *Library, card string) *Device {
	t.Helper()
	profile, err := devices.Load(card)
	if err != nil {
		t.Fatal(err)
	}
	device, err := library.Describe(profile.CuDNNJSON())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(device.Close)
	return device
}

func loadForPlanning(t *testing.T, path string, stubCuBLASLt bool) *Library {
	t.Helper()
	if err := LoadDriverStub(); err != nil {
		t.Fatal(err)
	}
	planningOnly.Store(stubCuBLASLt)
	library, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return library
}

func TestNoEngineIsDroppedForWantOfAGPU(t *testing.T) {
	for _, version := range []string{"9.10.2", "9.12", "9.17", "9.20", "9.28"} {
		t.Run(version, func(t *testing.T) {
			path := inOwnProcess(t, version)
			if path == "" {
				return
			}
			library := loadForPlanning(t, path, true)
			if err := describe(t, library, "a100-80gb").Check(); err != nil {
				t.Fatal(err)
			}
			callsAtStart := driverCalls()
			defer func() {
				if driverCalls() != callsAtStart {
					t.Error("an engine called the driver, and so wanted a GPU")
				}
			}()
			for _, card := range []string{"t4", "a100-80gb", "h100-80gb", "rtx-5090"} {
				device := describe(t, library, card)
				usingCuBLASLt := map[string]bool{}
				for _, p := range problems() {
					for plan := range device.Plans(p) {
						if card != "a100-80gb" || p.Dims == 3 || p.Layout != conv.Contiguous {
							break
						} else if plan.UsesCuBLASLt {
							usingCuBLASLt[fmt.Sprint(p.Pass, plan.Engine)] = true
						}
					}
					if dropped := device.DroppedEngines(p); dropped != nil {
						t.Fatalf("%s drops the engines %v for %+v", card, dropped, p)
					}
				}
				// Newer releases call an engine that cannot start "not supported", so these are counted too.
				if card == "a100-80gb" && len(usingCuBLASLt) < 9 {
					t.Errorf("of the engines that use cuBLASLt, only these are ranked: %v", usingCuBLASLt)
				}
			}
		})
	}
}

// The real cuBLASLt stands for whatever needs a GPU next.
func TestAPlanNamesTheEnginesThatWereDropped(t *testing.T) {
	for _, version := range []string{"9.10.2", "9.20"} {
		t.Run(version, func(t *testing.T) {
			path := inOwnProcess(t, version)
			if path == "" {
				return
			}
			device := describe(t, loadForPlanning(t, path, false), "a100-80gb")
			c := conv.New(64, 256, conv.Shape{56, 56}, conv.Shape{1})
			c.Batch, c.DType = 256, conv.FP16
			var first Plan
			device.own.api.driverCallsAtCheck = 1 // cuDNN asks the driver for its version.
			for first = range device.Plans(c.Problem(conv.Forward)) {
				break
			}
			if want := map[string]string{"9.10.2": "58", "9.20": "some"}[version]; !strings.Contains(first.Dropped, want) {
				t.Errorf("the first plan is %+v", first)
			}
		})
	}
}
