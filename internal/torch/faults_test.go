package torch

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualListsEveryFault(t *testing.T) {
	page, err := os.ReadFile("../../docs/faults.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range Faults() {
		_, issue, _ := strings.Cut(f.Source, "#")
		row := regexp.MustCompile("`" + f.ID + "`.*" + regexp.QuoteMeta(f.Symptom+" | "+issue+" | "+f.MendedIn))
		if !row.Match(page) {
			t.Errorf("no row is %v", row)
		}
	}
}
