package targets

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/host/cudnnlib"
)

func TestASubstituteIsChosenByItsRanking(t *testing.T) {
	for _, c := range []struct{ target, installed, want string }{
		{"9.1.0", "9.8.0 9.10.2 9.12.0 9.20.0", "9.10.2"},
		{"8.5.0", "9.8.0 9.12.0", "9.8.0"},
		{"9.5.1", "9.28.1 9.12.0", "9.12.0"},
		{"9.18.1", "9.13.0 9.19.0", "9.13.0"},
		{"9.21.0", "9.20.0 9.24.1", "9.24.1"},
		{"9.11.0", "9.10.2 9.12.0", "9.12.0"},
		{"9.9.0", "9.10.2 9.9.0", "9.9.0"},
	} {
		var libraries []cudnnlib.Library
		for _, version := range strings.Fields(c.installed) {
			libraries = append(libraries, cudnnlib.Library{Version: version})
		}
		if got := bestSubstitute(libraries, c.target).Version; got != c.want {
			t.Errorf("of %s, %s stands in for %s; want %s", c.installed, got, c.target, c.want)
		}
	}
}
