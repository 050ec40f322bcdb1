package devices

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

func load(t *testing.T, name string) Profile {
	t.Helper()
	p, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func save(t *testing.T, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "card.json")
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryProfileComesBackFromItsFiles(t *testing.T) {
	for _, p := range append(All(), load(t, "sm86-12gb")) {
		saved := load(t, save(t, append([]byte("\ufeff"), p.File()...)))
		if !bytes.Equal(saved.File(), p.File()) || saved.Assumptions() != nil {
			t.Errorf("saved %+v, want %+v", saved, p)
		}
		bare := load(t, save(t, p.CuDNNJSON()))
		if !bytes.Equal(bare.CuDNNJSON(), p.CuDNNJSON()) {
			t.Errorf("cuDNN's own JSON gives %+v, want %+v", bare, p)
		}
	}
}

func TestEveryRowIsWholeAndPlausible(t *testing.T) {
	for i, c := range builtIn() {
		p := c.profile
		share := float64(p.TotalBytes) / float64(int64(c.sizeGB)*units.GiB)
		if share < 0.91 || share > 1 {
			t.Errorf("%s has %.3f of the size on its box", p.Name, share)
		}
		if p.TotalSource == "" || p.FiguresSource == "" || p.ContextSource == "" || !validName.MatchString(p.Name) {
			t.Errorf("%+v lacks a source or a valid name", p)
		}
		if p.TotalApproximate != (len(p.Assumptions()) == 1) {
			t.Errorf("%s assumes %q", p.Name, p.Assumptions())
		}
		if i > 0 && builtIn()[i-1].profile.DeviceVer > p.DeviceVer {
			t.Errorf("%s is out of order", p.Name)
		}
		err := p.Plannable(p.SuggestedCuDNN())
		if err != nil {
			t.Error(err)
		}
	}
}

// The contexts are those that INUcloudwave/CloudGPUFit-VRAM (MIT) measured.
func TestMeasuredContextsAreUsedAndTheEstimateMeetsThem(t *testing.T) {
	for name, mib := range map[string]int64{"t4": 130, "l4": 232, "a10g": 308, "rtx-3090": 312, "l40s": 510} {
		p := load(t, name)
		estimate, _ := usualContext(p.Architecture(), p.SMs)
		miss := max(estimate-p.ContextBytes, p.ContextBytes-estimate)
		if p.ContextBytes != mib*units.MiB || miss > 3*units.MiB {
			t.Errorf("%s has a context of %d, and an estimate of %d", name, p.ContextBytes, estimate)
		}
	}
	if got := load(t, "t4").TotalBytes; got != 15636037632 {
		t.Errorf("the T4 has %d bytes", got)
	}
}

func TestArchitectures(t *testing.T) {
	for _, a := range architectures {
		if (a.Typical == "") != (a.FirstPlans == "") || a.Typical != "" && load(t, a.Typical).Architecture() != a {
			t.Errorf("%+v has no typical card of its own", a)
		}
	}
	for deviceVer, want := range map[int]string{350: "8", 720: "8", 890: "8", 900: "8.6", 1010: "9.7", 1300: "9.7"} {
		got := Profile{DeviceVer: deviceVer}.Architecture()
		if got.FirstKernels != want || got.DeviceVer != deviceVer {
			t.Errorf("%d is %+v", deviceVer, got)
		}
	}
	b300 := load(t, "b300")
	if b300.PlanningDoubt("9.28.0") == "" || b300.PlanningDoubt("9.29.0")+load(t, "b200").PlanningDoubt("9.20") != "" {
		t.Error("only the B300's plans are in doubt, and only before 9.29")
	}
	v100 := load(t, "v100")
	if v100.Dropped("9.10.2") || !v100.Dropped("9.11.0") || load(t, "t4").Dropped("9.29") {
		t.Error("9.11 drops the V100, and nothing drops the T4")
	}
}

// cuDNN 9.29 refuses a description without this key, which files and live cards may lack.
func TestEveryDescriptionHasABusWidth(t *testing.T) {
	older := bytes.Replace(load(t, "t4").CuDNNJSON(), []byte(`"memoryBusWidth"`), []byte(`"other"`), 1)
	p, err := FromCuDNN(older)
	if err != nil || !bytes.Contains(p.CuDNNJSON(), []byte(`"memoryBusWidth":`)) {
		t.Errorf("%s, %v", p.CuDNNJSON(), err)
	}
}

func TestPlannable(t *testing.T) {
	for pair, want := range map[string]string{
		"a100 9.8.0": "", "a100 9.20": "", "a100 9": "", "v100 9.10.2": "", "b200 9.12.0": "", "5090 9.10.2": "",
		"a100 9.7.1": "came in 9.8; use --cudnn 9.10.2", "a100 8": "came in 9.8", "v100 9.11.0": "dropped in 9.11; use --cudnn 9.10.2",
		"b200 9.10.2": "9.12 or later; use --cudnn 9.20", "5090 9.9.0": "9.10 or later",
	} {
		name, version, _ := strings.Cut(pair, " ")
		err := load(t, name).Plannable(version)
		if (err == nil) != (want == "") || err != nil && (!usererr.IsBad(err) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: %v, want %q", pair, err, want)
		}
	}
	for _, p := range []Profile{{DeviceVer: 810, SMs: 80}, {DeviceVer: 1000, SMs: 15}} {
		if p.Plannable("9.20") == nil {
			t.Errorf("%+v is plannable", p)
		}
	}
}

func TestBadFiles(t *testing.T) {
	var good bytes.Buffer
	if err := json.Compact(&good, load(t, "a100").File()); err != nil {
		t.Fatal(err)
	}
	for _, edit := range [][3]string{
		{good.String(), " \n", "it is empty"},
		{good.String(), "[1]", "one JSON object"},
		{good.String(), "null", "no device profile"},
		{good.String(), `{"format":1}`, `"cudnn" is missing`},
		{good.String(), `{"format":1,"cudnn":null}`, `"deviceName" must be`},
		{`"name"`, "\n\nname", "line 3: not JSON"},
		{`"format":1`, `"format":2,"new":0`, "update convcliff"},
		{`"context_bytes"`, `"context_byte"`, `did you mean "context_bytes"`},
		{`579820585`, `"1GiB"`, `"context_bytes" cannot be this string`},
		{`579820585`, `-1`, "context_bytes is -1"},
		{`"a100-80gb"`, `"a,b"`, "must be one word"},
		{`"deviceVer":800`, `"deviceVer":8.0`, `"deviceVer" is 8.0, and must be a whole number from 300`},
		{`"multiProcessorCount":108`, `"multiProcessorCount":0`, "from 1 to"},
		{`"totalGlobalMem":85100068864`, `"totalGlobalMem":80`, `"totalGlobalMem" is 80`},
		{`"totalGlobalMem":85100068864`, `"totalGlobalMem":null`, `"totalGlobalMem" is null`},
		{`"l2CacheSize"`, `"l2"`, `"l2CacheSize" is missing`},
		{`[1024,1024,64]`, `[1024]`, "three sizes"},
		{`"isTccDriver":0`, `"isTccDriver":"no"`, "whole number"},
	} {
		path := save(t, []byte(strings.Replace(good.String(), edit[0], edit[1], 1)))
		if _, err := Load(path); !usererr.IsBad(err) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), edit[2]) {
			t.Errorf("%s: got %v, want %q", edit[1], err, edit[2])
		}
	}
}
