package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// markdown returns report.md, which has at most 100 lines: nothing in it grows with the case.
// files are the names of all that is written.
func (r *Report) markdown(files []string) string {
	p := new(doc.Document)
	bad := &r.bad.record
	p.Title(1, r.title())
	destination, address := r.Destination()
	if address != "" {
		address = " <" + address + ">"
	}
	p.Markup("**Where this belongs:** %s"+address, destination)
	if r.history != nil {
		p.Field("First bad", r.firstBad())
		if r.history.Mended != nil {
			p.Field("First mended", words.FirstMended(r.axis, r.history)+".")
		}
	}
	p.Field("Newest releases", r.Newest())

	p.Title(2, "What happens")
	p.Field("Case", fmt.Sprintf("%v; %v.", bad.Case, bad.Target))
	if r.good != nil {
		p.Line("%s", r.effects())
	}
	p.Field("Expected", r.expected())
	p.Field("Observed", words.Headline(bad))
	p.Table(r.figures())
	p.Line("%s", r.evidence())
	p.Field("In the program's log", r.logSummary())
	p.Field("Cause", r.explainCause())
	if r.Owner != "" {
		p.Field("Affected", r.releasesThatAre(affected))
		p.Field("Not affected", r.releasesThatAre(unaffected))
	}
	if slices.Contains(files, "chart.png") {
		p.Markup("![The figures around the case](chart.png)")
	}
	r.writeSteps(p, files)
	r.writeWorkaround(p)

	p.Title(2, "Files")
	p.Markup("[details.md](details.md) has each release's figures, the allocations and the environment. " +
		"`records.jsonl` has the figures as JSON, and this makes the report again:")
	p.Code("sh", r.command(slices.Contains(files, "device.json")))
	if r.objection() == nil {
		p.Markup("Before filing, add the output of `python -m torch.utils.collect_env` and of `repro.py` from the machine " +
			"with the GPU. Read the first for paths that you would not share.")
	}
	return p.Markdown()
}

// writeWorkaround gives the way back to the good release, and the best of the remedies.
func (r *Report) writeWorkaround(p *doc.Document) {
	remedies, back := r.explanation.Remedies, r.wayBack()
	if r.Owner == "" && len(remedies) == 0 {
		return
	}
	p.Title(2, "Workaround")
	switch {
	case r.isTooSmall():
		p.Line("None is needed.")
	case back != nil:
		p.Line("Go back to %s, where the case runs with %s, at a peak of %s.",
			results.NameValue(r.axis, back.Get(r.axis)), r.algorithm(back), words.Peak(back))
	case len(remedies) == 0:
		p.Line("None that was tried is better than the fault.")
	}
	if len(remedies) == 0 {
		return
	}
	best := remedies[0]
	p.Line("%s%s. That %s the output, with a peak of %s. It was planned, not timed.%s%s",
		phrase.Either(back == nil, "", "Or: "), best.Text, phrase.Either(best.ChangesOutput, "changes", "keeps"),
		words.PeakOf(best.PeakBytes, best.PeakIs), phrase.Either(best.Code == "", "", " The function is in workaround.py."),
		phrase.Either(len(remedies) > 1, " details.md has others.", ""))
	if strings.Count(best.How, "\n") < 3 {
		p.Code("text", best.How)
	}
}

// evidence says what each label in the table means.
func (r *Report) evidence() string {
	var text []string
	timed := false
	for _, x := range r.cases {
		evidence := x.record.Evidence
		meaning := fmt.Sprintf("%s: %s.", phrase.Capital(string(evidence)), words.Meaning(evidence, "the device", "cuDNN"))
		text = each.WithNew(text, meaning)
		timed = timed || x.record.Target.Runner != ""
	}
	if !timed {
		text = append(text, "Nothing here ran on a GPU, so there are no times; repro.py prints them.")
	}
	if doubts := r.doubtsOfBad(); len(doubts) > 0 && r.bad.record.Status != results.OK { // Else Observed has them.
		text = append(text, words.CannotTell("a GPU does the same", doubts))
	}
	return strings.Join(text, " ")
}

func (r *Report) writeSteps(p *doc.Document, files []string) {
	p.Title(2, "To reproduce")
	p.Code("python", snippet(&r.bad.record))
	text := "`repro.py` runs each case of the table, and times it."
	if r.good != nil && r.good.record.Case.Equal(r.bad.record.Case) {
		text = "Run it once on each target. `repro.py` times it too."
	}
	if slices.Contains(files, "repro.c") {
		text += " `repro.c` shows the plan and its workspace with cuDNN alone, and needs no GPU."
	}
	if allocator := r.bad.record.Target.Allocator; allocator != "" {
		p.Markup(text+" Set `PYTORCH_CUDA_ALLOC_CONF` to %s first.", allocator)
	} else {
		p.Markup(text)
	}
}

// command returns the line that makes the report again, run in its folder.
func (r *Report) command(ownProfile bool) string {
	asked := &r.cases[len(r.cases)-1].record
	target, device := asked.Target, ""
	if ownProfile {
		target.Device, device = "device.json", " --device device.json"
	}
	line := cmdline.Command("repro", asked.Case, target)
	switch {
	case r.history != nil:
		line = fmt.Sprintf("convcliff repro records.jsonl --by %s --regression %d%s", r.axis, r.history.Regression, device)
	case r.request.comparison && r.axis != "":
		line = cmdline.Join("convcliff", "repro", "records.jsonl", "--by", r.axis) + device
	case r.request.comparison:
		line = "convcliff repro old.jsonl new.jsonl" + device
	case r.request.line != nil:
		for i, cliff := range results.Cliffs(r.records()) {
			if slices.ContainsFunc([]*results.Record{cliff.Before, cliff.After}, r.good.is) &&
				slices.ContainsFunc([]*results.Record{cliff.Before, cliff.After}, r.bad.is) {
				line = "convcliff repro records.jsonl --cliff " + strconv.Itoa(i+1) + device
			}
		}
	}
	return line + " -o again  # convcliff " + version.Number
}

func (x *reportCase) is(r *results.Record) bool {
	return r.Target == x.record.Target && r.Case.Equal(x.record.Case)
}
