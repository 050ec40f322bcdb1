package repro

import (
	"slices"

	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
)

// details returns details.md, which has the tables that are too long for report.md.
// files are the names of all that is written.
func (r *Report) details(files []string) string {
	p, e := new(doc.Document), r.explanation
	p.Title(1, "Details: "+r.title())
	r.writeLogged(p)
	r.writeReleaseTables(p)
	p.Title(2, "Every plan")
	p.Table(r.sideBySide(func(x *reportCase) [][2]string {
		return [][2]string{{"Case", x.record.Case.String()}, {"Algorithm", words.Path(&x.record)}}
	}))
	if len(e.Allocations) > 0 {
		p.Title(2, "The allocations, in order")
		p.Line("These are of %s, on %s.", e.Record.Case.String(), e.Record.Target.String())
		p.Table(e.AllocationTable())
	}
	if len(e.Remedies) > 0 {
		p.Title(2, "Every workaround")
		p.Table(e.RemedyTable())
		p.Code("text", e.Instructions())
	}
	p.Title(2, "Running the scripts")
	p.Markup("`repro.py` needs only PyTorch. It runs each case in a fresh process, " +
		"and prints the peak in bytes and synchronised times, with the first call apart.")
	if slices.Contains(files, "repro.c") {
		p.Markup("`repro.c` needs only cuDNN 9.8 or later. It prints the plan and the workspace with no GPU.")
		p.Code("sh", `cc repro.c -o repro -I"$CUDA_HOME/include" -lcudnn -ldl`+"\n"+
			`./repro "$CUDA_HOME/lib64/stubs/libcuda.so"`)
	}
	if slices.Contains(files, "cudnn.log") {
		p.Markup("`cudnn.log` is cuDNN's log of planning the cases that reach it. For that of a run, " +
			"set `CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=run.log`.")
	}
	r.writeEnvironment(p)
	return p.Markdown()
}

func (r *Report) writeReleaseTables(p *doc.Document) {
	if r.Owner == "" {
		return
	}
	if len(r.underReleases("cudnn")) > 0 {
		p.Title(2, "Releases of cuDNN")
		p.Table(r.releaseTable("cudnn"))
	}
	if len(r.underReleases("torch")) > 0 {
		p.Title(2, "Releases of PyTorch")
		p.Line("Each has the cuDNN of its default wheel, unless records.jsonl has it with another.")
		p.Table(r.releaseTable("torch"))
	}
}
