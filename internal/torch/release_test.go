package torch

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

func TestLookup(t *testing.T) {
	for name, want := range map[string]Release{
		"1.13":                     {Version: "1.13.1", CuDNN: "8.5.0", LegacyAPI: true},
		"2.1":                      {Version: "2.1.2", CuDNN: "8.9.2"},
		"2.10":                     {Version: "2.10.0", CuDNN: "9.10.2"},
		"2.9":                      {Version: "2.9.1", CuDNN: "9.10.2"},
		" v2.9.0 ":                 {Version: "2.9.0", CuDNN: "9.10.2", olderBuild: "9.8.0"},
		"2.10.0+cu128":             {Version: "2.10.0", CuDNN: "9.10.2"},
		"2.5.1.post303":            {Version: "2.5.1", CuDNN: "9.1.0"},
		"2.8.0a0+5228986c.nv25.06": {Version: "2.8.0", CuDNN: "9.10.2", olderBuild: "9.8.0"},
		"2.9.7":                    {Version: "2.9.7", CuDNN: "9.10.2", Assumed: true},
		"2.15":                     {Version: "2.15.0", CuDNN: "9.26.0"},
		"2.17.0.dev20261201+cu130": {Version: "2.17.0", CuDNN: "9.28.1", Assumed: true},
		"3.0":                      {Version: "3.0.0", CuDNN: "9.28.1", Assumed: true},
		"None":                     {Version: "none", CuDNN: "9.28.1"},
	} {
		got, err := Lookup(name)
		if want.rules = got.rules; err != nil || got != want || got.rules == nil {
			t.Errorf("%q: %+v, %v; want %+v", name, got, err, want)
		}
	}
	if newEnv(t, "2.17").Release.rules != Newest().rules || newEnv(t, "2.9.7").Release.rules != newEnv(t, "2.9.1").Release.rules {
		t.Error("an unknown release does not have the rules of the one before it")
	}
}

func TestLookupRefuses(t *testing.T) {
	for name, want := range map[string]string{
		"1.12.1": "try 1.13", "0.4": "try 1.13", "nome": `did you mean "none"`, "2,10": `did you mean "2.10"`,
		"": "choose from 1.13, 2.0", "2": "choose from", "1.20": "unknown PyTorch release", "2.99999999999999999999": "unknown PyTorch release",
	} {
		if _, err := Lookup(name); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", name, err, want)
		}
	}
}

func TestReleasesAreInOrder(t *testing.T) {
	previous := "0"
	for _, r := range Releases() {
		if found, _ := Lookup(r.Version); found != r || version.Compare(previous, r.Version) >= 0 {
			t.Errorf("%+v after %s is found as %+v", r, previous, found)
		}
		previous = r.Version
	}
	if Newest().Version != previous {
		t.Errorf("the newest is %s, and the last %s", Newest().Version, previous)
	}
}
