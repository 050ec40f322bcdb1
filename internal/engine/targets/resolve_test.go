package targets

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
)

func TestWhichCuDNNPlans(t *testing.T) {
	if !dl.Available {
		t.Skip("this build loads no cuDNN")
	}
	for _, c := range []struct {
		installed, device, torch, cudnn string
		// want is the cuDNN that the rules see, the one that plans and the warnings' codes, or else the key at fault.
		want string
	}{
		{"9.20.0 9.10.2", "a100-80gb", "2.10", "", "9.10.2 9.10.2 []"},
		{"9.20.0 9.17.1", "a100-80gb", "2.10", "", "9.10.2 9.17.1 [" + warning.CuDNNSubstituted + "]"},
		{"", "a100-80gb", "2.10", "", "9.10.2  [" + warning.CuDNNMissing + "]"},
		{"9.1.0", "a100-80gb", "2.6", "", "9.1.0  [" + warning.CuDNNMissing + "]"}, // It cannot plan with no GPU.
		{"9.20.0 9.10.2", "a100-80gb", "2.10", "9.20", "9.20.0 9.20.0 []"},
		{"9.20.0 9.10.2", "a100-80gb", "none", "", "9.20.0 9.20.0 []"},
		{"9.10.2", "a100-80gb", "2.10", "none", "none  []"},
		{"9.10.2", "a100-80gb", "2.10", "off", "off  []"},
		{"9.10.2", "a100-80gb", "none", "off", "cudnn"},
		{"9.10.2", "a100-80gb", "2.10", "9.20", "cudnn"},
		{"9.10.2", "a100-80gb", "0.4", "", "torch"},
		{"9.10.2", "a1000-8tb", "2.10", "", "device"},
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", "")
		r := NewResolver("none", false, io.Discard)
		r.searched = true
		for _, version := range strings.Fields(c.installed) {
			r.libraries = append(r.libraries, cudnnlib.Library{Version: version, Path: version})
		}
		resolved, err := r.Resolve(t.Context(), c.device, c.torch, c.cudnn)
		codes := []string{}
		for _, w := range resolved.CuDNNWarnings {
			codes = append(codes, w.Code)
		}
		got := fmt.Sprintf("%s %s %v", resolved.CuDNN, resolved.Library.Path, codes)
		if bad, isBad := errors.AsType[*Error](err); isBad && usererr.IsBad(err) {
			got = bad.Key
		}
		if got != c.want {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}

func TestOrdinals(t *testing.T) {
	for device, want := range map[string][]int{
		"cuda": {0}, "CUDA:1": {1}, "cuda:0,cuda:2": {0, 2}, "cuda:0+1": {0, 1}, "cuda:all": nil, "cuda:-1": nil, "cuda:": nil,
	} {
		got, err := Ordinals(device)
		if !slices.Equal(got, want) || (err != nil) != (want == nil && device != "cuda:all") {
			t.Errorf("%s gives %v, %v", device, got, err)
		}
	}
}
