package torch

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualListsEveryFaultAndKnownRule(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/pytorch.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range faults {
		_, issue, _ := strings.Cut(f.Source, "#")
		if row := regexp.MustCompile("`" + f.ID + "`.*" + issue); !row.Match(page) {
			t.Errorf("no row is %v", row)
		}
	}
	for _, rule := range KnownRules() {
		if !strings.Contains(string(page), "`"+rule.Rule+"`") {
			t.Errorf("the rule %s is missing", rule.Rule)
		}
	}
}

func TestHazards(t *testing.T) {
	for _, c := range []struct {
		torch, cudnn    string
		dims, deviceVer int
		want            string
	}{
		{"2.7.1", "", 3, 800, ""},
		{"2.8.0", "", 3, 800, "engine-23-forward engine-23-dgrad"},
		{"2.8.0", "", 2, 800, ""},
		{"2.9.1", "", 3, 800, "half-3d engine-23-dgrad"},
		{"2.9.1", "9.15.0", 3, 800, "engine-23-dgrad"},
		{"2.9.0", "9.15.0", 3, 800, "half-3d engine-23-dgrad"},
		{"2.10.0", "", 3, 800, ""},
		{"2.12.0", "9.23.1", 2, 860, "engine-5-forward"},
		{"2.12.0", "9.24.0", 2, 1200, "engine-58-forward engine-63-dgrad"},
		{"2.14.0", "", 2, 1200, ""},
	} {
		release, _ := Lookup(c.torch)
		got := Hazards(Env{Release: release, CuDNN: c.cudnn, DeviceVer: c.deviceVer}, c.dims)
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
