package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// markdown returns report.md. files are the names of all that is written.
func (r *Report) markdown(files []string) string {
	p := new(doc.Document)
	e, bad := r.explanation, &r.bad.record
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
	if r.good != nil {
		p.Line("%s: %s.", r.difference(), words.Change(&r.good.record, bad))
	}
	p.Field("Expected", r.expected())
	p.Field("Observed", words.Headline(bad))
	p.Table(r.figures())
	p.Line("%s", r.evidence())
	if slices.Contains(files, "chart.png") {
		p.Markup("![The figures around the case](chart.png)")
	}
	r.writeLogged(p)

	p.Title(2, "Cause")
	p.Line("%s", r.cause())
	if len(e.Allocations) > 0 {
		p.Line("Its allocations, in order:")
		p.Table(e.AllocationTable())
	}
	r.writeReleases(p)
	r.writeSteps(p, files)
	r.writeWorkarounds(p)
	r.writeEnvironment(p)
	p.Title(2, "Making this report again")
	p.Code("sh", r.command(slices.Contains(files, "device.json")))
	return p.Markdown()
}

func (r *Report) writeWorkarounds(p *doc.Document) {
	e, back := r.explanation, r.wayBack()
	if back == nil && len(e.Remedies) == 0 {
		return
	}
	p.Title(2, "Workarounds")
	if back != nil {
		p.Line("Go back to %s, where the case runs with %s, at a peak of %s.",
			results.NameValue(r.axis, back.Get(r.axis)), words.Algorithm(back), words.Peak(back))
	}
	if len(e.Remedies) == 0 {
		return
	}
	p.Table(e.RemedyTable())
	if how := e.Instructions(); how != "" {
		p.Markup("<details><summary>How to apply them</summary>")
		p.Code("text", how)
		p.Code("python", e.Functions())
		p.Markup("</details>")
	}
}

func (r *Report) cause() string {
	if r.Owner == "" && r.fromLog != nil {
		return r.fromLog.Cause // It tells where planning does not account for the log.
	}
	d := explain.Diagnose(&r.bad.record, r.bad.target)
	if r.good == nil || r.Owner != explain.CuDNN {
		return d.Cause
	}
	good, bad := &r.good.record, &r.bad.record
	change := ""
	if good.Algorithm != bad.Algorithm && good.Algorithm != "" && bad.Algorithm != "" {
		change = fmt.Sprintf("The plan changes from %s to %s. ", good.Algorithm, bad.Algorithm)
	}
	if d.Trouble == explain.NoTrouble {
		return change + "Both cases go to cuDNN, and PyTorch's rules treat them alike."
	}
	return change + d.Cause
}

// evidence says what each label in the table means.
func (r *Report) evidence() string {
	var text []string
	timed := false
	for _, x := range r.cases {
		evidence := x.record.Evidence
		meaning := fmt.Sprintf("%s: %s.", phrase.Capital(string(evidence)), words.Meaning(evidence, "the device", "cuDNN"))
		if !slices.Contains(text, meaning) {
			text = append(text, meaning)
		}
		timed = timed || x.record.Target.Runner != ""
	}
	if !timed {
		text = append(text, "Nothing here ran on a GPU, so there are no times; repro.py prints them.")
	}
	return strings.Join(text, " ")
}

func (r *Report) writeReleases(p *doc.Document) {
	if r.Owner == "" || len(r.onCuDNNs)+len(r.explanation.Releases) == 0 {
		return
	}
	p.Title(2, "Affected releases")
	if len(r.onCuDNNs) > 0 {
		t := doc.NewTable("cuDNN", "affected", "result", "algorithm", "workspace, bytes", "peak", "evidence")
		for _, o := range r.onCuDNNs {
			affected := phrase.YesNo(r.affects(&o))
			t.Add(o.Target.CuDNN, affected, words.Outcome(&o), words.Path(&o),
				exact(o.WorkspaceBytes), words.Peak(&o), words.Known(&o))
		}
		p.Table(t)
	}
	if len(r.explanation.Releases) > 0 {
		p.Line("Each PyTorch with the cuDNN in its default wheel:")
		p.Table(r.explanation.ReleaseTable())
	}
}

func (r *Report) writeSteps(p *doc.Document, files []string) {
	p.Title(2, "To reproduce")
	p.Markup("`repro.py` needs only PyTorch. It runs each case in a fresh process, " +
		"and prints the peak in bytes and synchronised times, with the first call apart.")
	if r.good != nil && r.good.record.Case.Equal(r.bad.record.Case) {
		p.Markup("The good and the bad case are the same convolution, so run it once on each target.")
	}
	p.Code("sh", "python repro.py")
	p.Markup("<details><summary>repro.py</summary>")
	p.Code("python", r.python())
	p.Markup("</details>")
	if slices.Contains(files, "repro.c") {
		p.Markup("`repro.c` needs only cuDNN 9.8 or later. It prints the plan and the workspace with no GPU.")
		p.Code("sh", `cc repro.c -o repro -I"$CUDA_HOME/include" -lcudnn -ldl`+"\n"+
			`./repro "$CUDA_HOME/lib64/stubs/libcuda.so"`)
	}
	switch logged := slices.Contains(files, "cudnn.log"); {
	case r.bad.record.Backend == results.BackendNative && logged:
		p.Markup("PyTorch does not call cuDNN in the bad case, so `cudnn.log` holds only the good one, " +
			"and there is no `repro.c`.")
	case r.bad.record.Backend == results.BackendNative:
		p.Markup("PyTorch does not call cuDNN here, so there is no cuDNN log and no `repro.c`.")
	case logged:
		p.Markup("`cudnn.log` is cuDNN's log of planning these calls. For that of a run, " +
			"set `CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=run.log`.")
	}
	p.Markup("`records.jsonl` holds the figures, one JSON record a line.")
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
