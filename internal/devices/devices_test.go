package devices

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/units"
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

func TestEveryProfileComesBackFromItsNamesAndFiles(t *testing.T) {
	if len(All()) != 15 {
		t.Errorf("%d profiles", len(All()))
	}
	for _, p := range All() {
		if load(t, p.Name) != p || load(t, p.GPU) != p || NameOf(p.GPU, p.TotalBytes) != p.Name {
			t.Errorf("%s is not found by its names", p.Name)
		}
		saved := load(t, save(t, append([]byte("\ufeff"), p.File()...)))
		if saved.Path = ""; saved != p {
			t.Errorf("saved %+v, want %+v", saved, p)
		}
		live, err := FromCuDNN(append(p.CuDNNJSON(), 0))
		if bare := load(t, save(t, p.CuDNNJSON())); err != nil || live.Name != p.Name || !bytes.Equal(bare.CuDNNJSON(), p.CuDNNJSON()) {
			t.Errorf("cuDNN's own JSON gives %+v and %+v, %v", live, bare, err)
		}
		if err := p.Plannable(p.SuggestedCuDNN()); err != nil {
			t.Error(err)
		}
	}
}

func TestAliases(t *testing.T) {
	for alias, want := range map[string]string{
		"a100": "a100-80gb", "A100 40GB": "a100-40gb", "a100_40g": "a100-40gb", "a100-40": "a100-40gb", "H100": "h100-80gb",
		"v100": "v100-32gb", "rtx4090": "rtx-4090", "3090": "rtx-3090", "NVIDIA A100 80GB PCIe": "a100-80gb", "NVIDIA A100-PCIE-40GB": "a100-40gb",
	} {
		if got := load(t, alias).Name; got != want {
			t.Errorf("%s is %s", alias, got)
		}
	}
	// The L40 is another card.
	for word, want := range map[string]string{"l40": `did you mean "l40s"`, "": "choose from", "no.json": "no such file"} {
		if _, err := Load(word); !input.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", word, err)
		}
	}
}

func TestNameOf(t *testing.T) {
	for _, card := range []struct {
		gpu  string
		mib  int64
		want string
	}{
		{"NVIDIA A100 80GB PCIe", 81038, "a100-80gb"},
		{"A100-PCIE-40GB", 40536, "a100-40gb"},
		{"Tesla V100-PCIE-32GB", 32494, "v100-32gb"},
		{"GeForce RTX 3090", 24575, "rtx-3090"},
		{"NVIDIA H100 PCIe", 81008, "h100-pcie"},
		{"NVIDIA GeForce RTX 3090 Ti", 24248, "rtx-3090-ti"},
		{"NVIDIA A10G", 22599, "a10g"},
		{"NVIDIA A100-SXM4-80GB MIG 3g.40gb", 40192, "a100-sxm4-80gb-mig-3g-40gb"},
		{"NVIDIA GeForce RTX 4090", 48519, "rtx-4090-48519mib"},
	} {
		if got := NameOf(card.gpu, card.mib*units.MiB); got != card.want {
			t.Errorf("%s is %s, want %s", card.gpu, got, card.want)
		}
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
		if (err == nil) != (want == "") || err != nil && (!input.IsBad(err) || !strings.Contains(err.Error(), want)) {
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
		if _, err := Load(path); !input.IsBad(err) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), edit[2]) {
			t.Errorf("%s: got %v, want %q", edit[1], err, edit[2])
		}
	}
}
