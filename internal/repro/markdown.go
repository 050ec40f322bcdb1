package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/cmdline"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/table"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A page is Markdown under way. Its formats are this package's own, and every argument stays text.
type page struct{ strings.Builder }

func (p *page) block(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = table.EscapeMarkdown(text)
	}
	fmt.Fprintf(p, format+"\n\n", args...)
}

func (p *page) table(t *table.Table) {
	_ = t.Markdown(p) // A Builder cannot fail.
	p.WriteString("\n")
}

// code writes a fenced block that nothing in it can close.
func (p *page) code(language, text string) {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	p.WriteString(fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n\n")
}

// markdown returns report.md. files are the names of all that is written.
func (r *Report) markdown(files []string) string {
	var p page
	e, bad := r.explanation, &r.bad.record
	p.block("# %s", r.title())
	destination, address := r.Destination()
	if address != "" {
		address = " <" + address + ">"
	}
	p.block("**Where this belongs:** %s"+address, destination)
	if newest := r.Newest(); newest != "" {
		p.block("**Newest releases:** %s", newest)
	}

	p.block("## What happens")
	if r.good != nil {
		p.block("%s: %s.", r.difference(), explain.Change(&r.good.record, bad))
	}
	if expected := r.expected(); expected != "" {
		p.block("**Expected:** %s", expected)
	}
	p.block("**Observed:** %s", explain.Headline(bad))
	p.table(r.figures())
	p.block("%s", r.evidence())
	if slices.Contains(files, "chart.png") {
		p.block("![The figures around the case](chart.png)")
	}

	p.block("## Cause")
	p.block("%s", r.cause())
	if len(e.Allocations) > 0 {
		p.block("Its allocations, in order:")
		p.table(e.AllocationTable())
	}
	r.writeReleases(&p)
	r.writeSteps(&p, files)
	if len(e.Remedies) > 0 {
		p.block("## Workarounds")
		p.table(e.RemedyTable())
		if how := e.Instructions(); how != "" {
			p.block("<details><summary>How to apply them</summary>")
			p.code("text", how)
			if functions := e.Functions(); functions != "" {
				p.code("python", functions)
			}
			p.block("</details>")
		}
	}
	r.writeEnvironment(&p)
	p.block("## Making this report again")
	p.code("sh", r.command(slices.Contains(files, "device.json")))
	return strings.TrimSuffix(p.String(), "\n")
}

func (r *Report) cause() string {
	d := explain.Diagnose(&r.bad.record, r.bad.setup)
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
	meanings := map[results.Evidence]string{
		results.Measured: "Measured figures are from a run on the device.",
		results.Replayed: "Replayed figures are from attempting PyTorch's allocations on the device.",
		results.Planned:  "Planned figures are real cuDNN's answer for a described GPU, plus exact arithmetic for the tensors and the allocator.",
		results.Derived:  "Derived figures are arithmetic from PyTorch's rules alone.",
	}
	var text []string
	timed := false
	for _, x := range r.exhibits {
		if meaning := meanings[x.record.Evidence]; !slices.Contains(text, meaning) {
			text = append(text, meaning)
		}
		timed = timed || x.record.Target.Runner != ""
	}
	if !timed {
		text = append(text, "Nothing here ran on a GPU, so there are no times; repro.py prints them.")
	}
	return strings.Join(text, " ")
}

func (r *Report) writeReleases(p *page) {
	if r.Owner == "" || len(r.onCuDNNs)+len(r.explanation.Releases) == 0 {
		return
	}
	p.block("## Affected releases")
	if len(r.onCuDNNs) > 0 {
		t := &table.Table{Columns: []table.Column{{Name: "cuDNN"}, {Name: "affected"}, {Name: "result"}, {Name: "algorithm"}, {Name: "workspace, bytes"}, {Name: "peak"}, {Name: "evidence"}}}
		for _, o := range r.onCuDNNs {
			affected := map[bool]string{true: "yes", false: "no"}[explain.Shares(&r.bad.record, &o, r.bad.setup)]
			t.Add(o.Target.CuDNN, affected, explain.Outcome(&o), explain.Path(&o), exact(o.WorkspaceBytes), fit.Peak(&o), explain.Known(&o))
		}
		p.table(t)
	}
	if len(r.explanation.Releases) > 0 {
		p.block("Each PyTorch with the cuDNN in its default wheel:")
		p.table(r.explanation.ReleaseTable())
	}
}

func (r *Report) writeSteps(p *page, files []string) {
	p.block("## To reproduce")
	p.block("`repro.py` needs only PyTorch. It runs each case in a fresh process, and prints the peak in bytes and synchronised times, with the first call apart.")
	if r.good != nil && r.good.record.Case.Equal(r.bad.record.Case) {
		p.block("The good and the bad case are the same convolution, so run it once on each target.")
	}
	p.code("sh", "python repro.py")
	p.block("<details><summary>repro.py</summary>")
	p.code("python", r.python())
	p.block("</details>")
	if slices.Contains(files, "repro.c") {
		p.block("`repro.c` needs only cuDNN 9.8 or later. It prints the plan and the workspace with no GPU.")
		p.code("sh", `cc repro.c -o repro -I"$CUDA_HOME/include" -lcudnn -ldl`+"\n"+`./repro "$CUDA_HOME/lib64/stubs/libcuda.so"`)
	}
	switch logged := slices.Contains(files, "cudnn.log"); {
	case r.bad.record.Backend == results.BackendNative && logged:
		p.block("PyTorch does not call cuDNN in the bad case, so `cudnn.log` holds only the good one, and there is no `repro.c`.")
	case r.bad.record.Backend == results.BackendNative:
		p.block("PyTorch does not call cuDNN here, so there is no cuDNN log and no `repro.c`.")
	case logged:
		p.block("`cudnn.log` is cuDNN's log of planning these calls. For that of a run, set `CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=run.log`.")
	}
	p.block("`records.jsonl` holds the figures, one JSON record a line.")
}

// command returns the line that makes the report again, run in its folder.
func (r *Report) command(ownProfile bool) string {
	asked := &r.exhibits[len(r.exhibits)-1].record
	target, device := asked.Target, ""
	if ownProfile {
		target.Device, device = "device.json", " --device device.json"
	}
	line := cmdline.Command("repro", asked.Case, target)
	switch {
	case r.request.comparison && r.axis != "":
		line = cmdline.Join("convcliff", "repro", "records.jsonl", "--by", r.axis) + device
	case r.request.comparison:
		line = "convcliff repro old.jsonl new.jsonl" + device
	case r.request.line != nil:
		for i, cliff := range results.Cliffs(r.records()) {
			if slices.ContainsFunc([]*results.Record{cliff.Before, cliff.After}, r.good.is) && slices.ContainsFunc([]*results.Record{cliff.Before, cliff.After}, r.bad.is) {
				line = "convcliff repro records.jsonl --cliff " + strconv.Itoa(i+1) + device
			}
		}
	}
	return line + " -o again  # convcliff " + version.Number
}

func (x *exhibit) is(r *results.Record) bool {
	return r.Target == x.record.Target && r.Case.Equal(x.record.Case)
}
