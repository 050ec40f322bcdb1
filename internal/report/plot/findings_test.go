package plot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// Whatever package text says of a sweep or a comparison, a doubt included, is on the page too.
func TestTheTerminalMarkdownAndThePageHaveTheSameFindings(t *testing.T) {
	const doubt = "the moon is full"
	var records []results.Record
	for _, p := range changedLayers(t, "9.17.0", "9.20.0").Pairs {
		p.After.Warnings, p.After.WarningCodes = []string{doubt}, []string{warning.RulesAssumed}
		records = append(records, *p.Before, *p.After)
	}
	c, err := results.CompareBy(records, "cudnn")
	must(t, err)
	var ofSweep, ofComparison doc.Document
	must(t, text.Cliffs(&ofSweep, results.TableOf(records), mostFindings))
	text.Comparison{Comparison: c}.AddFindings(&ofComparison)
	if whole := (text.Comparison{Comparison: c}).Document(); !strings.HasSuffix(whole.Text(0), ofComparison.Text(0)) {
		t.Errorf("compare prints other findings:\n%s", whole.Text(0))
	}

	path := filepath.Join(t.TempDir(), "page.html")
	for findings, save := range map[*doc.Document]func() error{
		&ofSweep:      func() error { return Save(path, records, Options{}) },
		&ofComparison: func() error { return SaveComparison(path, c, Options{}) },
	} {
		must(t, save())
		page, err := os.ReadFile(path)
		must(t, err)
		if !strings.Contains(string(page), string(findings.HTML())) {
			t.Errorf("the page lacks:\n%s", findings.HTML())
		}
		for _, form := range []string{findings.Text(0), findings.Markdown(), string(findings.HTML())} {
			if !strings.Contains(form, doubt) {
				t.Errorf("no doubt in:\n%s", form)
			}
		}
	}
}
