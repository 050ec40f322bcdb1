package report

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/results"
)

func TestADoubtIsInEveryFormOfAReportOnce(t *testing.T) {
	const doubt = "the moon is full"
	for name, r := range map[string]*Report{
		"fits":    {Fits: new(true)},
		"unknown": {},
		"fails":   {Fits: new(false), OOM: &OOM{}, Timeline: Timeline{Owners: []int{-1}}},
	} {
		r.UsableBytes, r.Unchecked = 1<<30, []string{doubt}
		d := r.Document(false)
		for _, form := range []string{d.Text(0), d.Markdown(), string(r.Picture().Findings.HTML())} {
			if strings.Count(form, doubt) != 1 {
				t.Errorf("%s:\n%s", name, form)
			}
		}
	}
}

func TestANarrowTableTellsTheModelsOwnRowsApart(t *testing.T) {
	r := &Report{Fits: new(true), Layers: []*Layer{
		{Class: "UNet", Where: "src/net.py:32", Operators: []string{"max_pool3d_with_indices"}, HeldBytes: 1 << 30},
		{Class: "UNet", Where: "src/net.py:33", Operators: []string{"cat"}, HeldBytes: 1 << 30},
	}}
	if got := r.Document(false).Text(60); !strings.Contains(got, "UNet (net.py:32)") || !strings.Contains(got, "UNet (net.py:33)") {
		t.Error(got)
	}
}

func TestTheCaptionSaysHowTheRunIsKnown(t *testing.T) {
	for evidence, want := range map[results.Evidence]string{
		results.Planned: "Traced with no GPU", results.Derived: "Traced with no GPU",
		results.Rehearsed: "Rehearsed in real PyTorch", results.Measured: "Run on the GPU",
	} {
		r := Report{Evidence: evidence}
		if got := r.Picture().Caption[0]; !strings.Contains(got, want) {
			t.Errorf("%s: %s", evidence, got)
		}
	}
}

func TestThePageOfAModelWithNoCureSaysSo(t *testing.T) {
	r := &Report{Fits: new(false), OOM: &OOM{}, Timeline: Timeline{Owners: []int{-1}}, Cures: []Remedy{}}
	want := r.cureLine()
	if !strings.Contains(want, "No remedy") || !strings.Contains(r.Document(false).Text(0), want) ||
		!strings.Contains(string(r.Picture().Findings.HTML()), want) {
		t.Errorf("want %q in:\n%s", want, r.Picture().Findings.HTML())
	}
}

func TestASectionIsInEveryFormOfAReportOnce(t *testing.T) {
	r := &Report{Fits: new(true), Growth: []Growth{{Where: "train.py:12", Operator: "cat", BytesPerStep: 3 << 20}}}
	d := r.Document(false)
	table := doc.NewTable("phase", ">lit")
	table.Add("waxing", "75%")
	added := r.documentWith(doc.Build(func(d *doc.Document) { d.Section("The moon", table, "It rises late.") }))
	for _, section := range []struct{ forms, parts []string }{
		{ // One that the report has.
			forms: []string{d.Text(0), d.Markdown(), string(r.Picture().Findings.HTML())},
			parts: []string{"Growth from step to step", "allocated at", "The peak includes all that the run gathers."},
		},
		{ // One that no writer has heard of.
			forms: []string{added.Text(0), added.Markdown(), string(added.HTML())},
			parts: []string{"The moon", "phase", "waxing", "75%", "It rises late."},
		},
	} {
		for _, form := range section.forms {
			for _, part := range section.parts {
				if strings.Count(form, part) != 1 {
					t.Errorf("want %q once in:\n%s", part, form)
				}
			}
		}
	}
}
