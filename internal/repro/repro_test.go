package repro

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

const unet = "in_channels=64 out_channels=32 size=370x370x250 kernel=3 padding=1 dtype=fp16 "

func questionOf(t *testing.T, settings string) intake.Request {
	t.Helper()
	q := intake.Request{Case: conv.Default(), Target: engine.Spec{Device: "a100-80gb"}}
	for _, setting := range strings.Fields(settings) {
		key, value, _ := strings.Cut(setting, "=")
		set := q.Case.Set
		if slices.Contains(engine.SpecKeys(), key) {
			set = q.Target.Set
		}
		if err := set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	q.Case = q.Case.Normalize()
	return q
}

func newBench(t *testing.T) *engine.Engine {
	testenv.CuDNN(t, "9.10.2")
	testenv.CuDNN(t, "9.20")
	b := engine.New(engine.Options{Python: "none"})
	t.Cleanup(b.Close)
	return b
}

func recordOf(t *testing.T, b *engine.Engine, settings string) results.Record {
	t.Helper()
	q := questionOf(t, settings)
	r, err := b.Run(t.Context(), q.Case, q.Target)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// written returns a report's folder, and the text of each file in it.
func written(t *testing.T, b *engine.Engine, request *Request) (string, map[string]string) {
	t.Helper()
	report, err := Build(t.Context(), b, request)
	if err != nil {
		t.Fatal(err)
	}
	dir, files := t.TempDir(), map[string]string{}
	names, err := report.Write(dir)
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) != len(names)+1 { // One is the list of the others.
		t.Fatalf("wrote %v, and the folder holds %v: %v", names, entries, err)
	}
	for _, name := range names {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
	}
	wantOnePage(t, files["report.md"])
	return dir, files
}

func wantOnePage(t *testing.T, report string) {
	t.Helper()
	if lines := strings.Count(report, "\n"); lines > 100 {
		t.Errorf("report.md has %d lines:\n%s", lines, report)
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			t.Errorf("want %q in:\n%.6000s", part, text)
		}
	}
}

func outputOf(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// runC compiles the repro.c in dir against NVIDIA's headers, and runs it on a cuDNN with NVIDIA's driver stub.
func runC(t *testing.T, dir, cudnn string) string {
	t.Helper()
	kit := testenv.Prefix(t, "headers-cuda12")
	cuda, _ := filepath.Glob(filepath.Join(kit, "targets", "*", "include"))
	outputOf(t, dir, nil, testenv.Program(t, "cc", "gcc"), "-std=c99", "-Wall", "-Wextra", "-Werror", "repro.c", "-o", "repro",
		"-isystem", filepath.Join(kit, "include"), "-isystem", cuda[0], "-L", filepath.Join(kit, "lib"), "-lcudnn", "-ldl")
	return outputOf(t, dir, []string{"LD_LIBRARY_PATH=" + filepath.Dir(testenv.CuDNN(t, cudnn))}, "./repro", filepath.Join(kit, "lib", "stubs", "libcuda.so"))
}

func TestTheUNetLayerIsKnownToPyTorch(t *testing.T) {
	testenv.CuDNN(t, "9.28.1") // The newest PyTorch has a row of its own only with its own cuDNN.
	dir, files := written(t, newBench(t), &Request{Bad: questionOf(t, unet+"torch=1.13")})
	opening, _, _ := strings.Cut(files["report.md"], "## ")
	wantIn(t, opening, "**Where this belongs:** Nowhere: do not file this. It is deliberate.", "<https://github.com/pytorch/pytorch/issues/95024>",
		"gone in PyTorch 2.7", "the newest known, is not affected")
	wantIn(t, files["report.md"], "in_channels goes from 62 to 63", "| Last good | First bad | As reported |", "12869551104", "116433450000", "118281600000",
		"**Expected:**", "**Observed:**", "| derived |", "PyTorch's 32-bit limit", "**Affected:** PyTorch 1.13.0 to 2.6.0, 2.9.0 to 2.9.1", "](chart.png)", "!Before filing",
		"The function is in workaround.py", "convcliff repro --in-channels 64 --out-channels 32")
	wantIn(t, files["details.md"], "| 2.0.0 to 2.6.0 | yes |", "| 2.16.0 | no |", "9.10.2 (91002)", "cudnn.benchmark", "cudnn.deterministic", "cudnn.allow_tf32")
	wantIn(t, files["workaround.py"], "def conv_in_slabs")
	wantIn(t, files["cudnn.log"], "cudnnBackendFinalize", "370,370,250", "!val=[1,32,32,32]")
	if files["repro.c"] != "" || !strings.HasPrefix(files["chart.png"], "\x89PNG") {
		t.Error("want a chart, and no repro.c")
	}
	wantIn(t, files["repro.py"], `"input": (1, 62, 370, 370, 250)`, `"input": (1, 63, 370, 370, 250)`, "!convcliff")
	if records, _, err := results.Load(filepath.Join(dir, "records.jsonl")); err != nil || len(results.Cliffs(records)) != 1 {
		t.Errorf("the records do not hold the cliff: %v", err)
	}
	if out := outputOf(t, dir, nil, testenv.Python(t, "1.13"), "repro.py"); strings.Count(out, "ran: first call") != 3 {
		t.Errorf("repro.py printed:\n%s", out)
	}
}

func TestAFaultOfOneReleaseIsShownAgainstTheLastGoodOne(t *testing.T) {
	_, files := written(t, newBench(t), &Request{Bad: questionOf(t, "in_channels=96 out_channels=96 size=6x626x626 kernel=3 dtype=bf16 torch=2.9.1")})
	wantIn(t, files["report.md"], "PyTorch goes from 2.8.0 to 2.9.1", "8074100736", "750979600")
	opening, _, _ := strings.Cut(files["report.md"], "## ")
	wantIn(t, opening, "do not file this. It is deliberate.", "163539", "issues/166643>", "gone in PyTorch 2.10", "!issue tracker")
	wantIn(t, files["details.md"], "Use PyTorch 2.10.0", "!Use PyTorch 2.8")
}

// alone returns a report of just these cases, with no search, which is enough for its scripts.
func alone(t *testing.T, b *engine.Engine, settings ...string) *Report {
	t.Helper()
	r := &Report{Owner: explain.CuDNN, explanation: &explain.Explanation{}}
	for i, s := range settings {
		x := &reportCase{name: fmt.Sprint("case ", i), record: recordOf(t, b, s), spec: questionOf(t, s).Target}
		if err := x.open(t.Context(), b); err != nil {
			t.Fatal(err)
		}
		r.cases, r.bad = append(r.cases, x), x
	}
	return r
}

func TestReproCGetsTheRecordsPlans(t *testing.T) {
	b := newBench(t)
	for _, cudnn := range []string{"9.10.2", "9.20"} {
		var cases []string
		for _, s := range []string{
			"in_channels=62", "in_channels=63", "", "in_channels=62 memory=10GiB", "size=64 pass=train layout=channels_last dtype=bf16",
			"size=40x50 dtype=fp32 tf32=false groups=4 dilation=2", "size=20 transposed=true stride=2 pass=train deterministic=true",
			"dims=1 size=4096 dtype=fp64", "size=32 padding_mode=reflect pass=wgrad",
		} {
			cases = append(cases, unet+"torch=2.10 cudnn="+cudnn+" "+s)
		}
		r, dir := alone(t, b, cases...), t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "repro.c"), []byte(r.c()), 0o644); err != nil {
			t.Fatal(err)
		}
		blocks := strings.Split(strings.TrimSpace(runC(t, dir, cudnn)), "\n\n")[1:]
		for _, x := range r.cases {
			steps := x.record.Steps
			if steps == nil {
				steps = []results.Step{{Algorithm: x.record.Algorithm, WorkspaceBytes: x.record.WorkspaceBytes}}
			}
			for _, step := range steps {
				last := blocks[0][strings.LastIndex(blocks[0], "\n  plan "):]
				wantIn(t, last, fmt.Sprintf(": %s, workspace %d bytes", step.Algorithm, *step.WorkspaceBytes))
				blocks = blocks[1:]
			}
		}
	}
}

func TestReproPyRunsEveryKindOfCase(t *testing.T) {
	t.Parallel()
	b := engine.New(engine.Options{Python: "none"})
	defer b.Close()
	var cases []string
	for _, s := range []string{
		"pass=train layout=channels_last padding_mode=reflect", "pass=dgrad size=900x900 transposed=true stride=2 bias=false",
		"pass=wgrad dims=1 size=5000 kernel=31 padding=same layout=channels_last benchmark=true", "kernel=9 dilation=2 padding=0 groups=32 allocator=roundup_power2_divisions:[256:1,>:2]",
	} {
		cases = append(cases, unet+"cudnn=none "+s)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "repro.py"), []byte(alone(t, b, cases...).python()), 0o644); err != nil {
		t.Fatal(err)
	}
	snippets := "import torch\ntorch.cuda.reset_peak_memory_stats = torch.cuda.max_memory_allocated = lambda: 'ran'\n"
	for _, settings := range append(cases, unet+"cudnn=none deterministic=true tf32=false") {
		small := recordOf(t, b, settings)
		small.Case = shrunk(small.Case)
		small.Case.DType = conv.FP32
		snippets += strings.ReplaceAll(snippet(&small), `"cuda"`, `"cpu"`) + "\n"
	}
	if out := outputOf(t, dir, nil, testenv.Python(t, "2.10"), "-c", snippets); strings.Count(out, "ran\n") != len(cases)+1 {
		t.Errorf("the report's snippets printed:\n%s", out)
	}
	out := outputOf(t, dir, []string{"PYTORCH_CUDA_ALLOC_CONF="}, testenv.Python(t, "2.10"), "repro.py")
	if strings.Count(out, "ran: first call") != len(cases) || strings.Count(out, "PYTORCH_CUDA_ALLOC_CONF=roundup_power2_divisions:[256:1,>:2]\n") != 1 {
		t.Errorf("repro.py printed:\n%s", out)
	}
}

// The real regression between cuDNN 9.17 and 9.20, in records whose text is hostile and private.
func TestARegressionFromSomeoneElsesFile(t *testing.T) {
	const layer = "batch=2 in_channels=64 out_channels=64 size=128 kernel=3 padding=1 layout=channels_last torch=2.10 "
	const hostile = "\"\"\"*/\n```\n<script>alert(1)</script> [x](http://x) $(touch pwned) `id` ??/\n# heading"
	b := newBench(t)
	host, _ := os.Hostname()
	home, _ := os.UserHomeDir()
	me, _ := user.Current()
	records := []results.Record{recordOf(t, b, layer+"cudnn=9.10.2"), recordOf(t, b, layer+"cudnn=9.20")}
	plan := records[1].Algorithm
	records[1].Algorithm += hostile
	records[1].Notes, records[1].Env.Driver, records[1].Allocations[0].Name = []string{hostile}, hostile, hostile
	records[1].Sweep = &results.Sweep{Name: "/home/alice/spec"}
	records[1].Warnings = []string{hostile, "from /home/alice/env/libcudnn.so.9 and " + home + "/x, by " + me.Username + "@" + host}
	comparison, err := results.MatchBy(results.TableOf(records), "cudnn")
	if err != nil {
		t.Fatal(err)
	}
	request, err := OfRegression(comparison, 0)
	if err != nil {
		t.Fatal(err)
	}
	dir, files := written(t, b, request)
	wantIn(t, files["report.md"], "NVIDIA's cuDNN team", "the newest tried, is", "cuDNN goes from 9.10.2 to 9.20.0", "1074184208", "2147926032",
		"| Good | Bad |", "!| First bad |", "torch.utils.collect_env", "Go back to cuDNN 9.10.2", "!Use PyTorch 2.9",
		"&lt;script&gt;", "!<script>", "![x](", "!\n# heading", "!`id`", "convcliff repro records.jsonl --by cudnn")
	wantIn(t, files["details.md"], "| 9.10.2 | no |", "| 9.20.0 | yes |", "libcudnn.so.9", "!Use PyTorch 2.9", "!<script>", "![x](", "!\n# heading", "!`id`")
	for name, text := range files {
		if name != "chart.png" {
			wantIn(t, text, "!alice", "!"+home+"/", "!"+me.Username+"@", "!@"+host)
		}
	}
	wantIn(t, files["repro.c"]+files["repro.py"], "!$(touch", "!`id`", "!<script>", "!??/")
	wantIn(t, runC(t, dir, "9.20"), string(plan)+", workspace 2147926032 bytes")
}

func TestASmallRegressionOfOneGradient(t *testing.T) {
	const layer = "batch=2 in_channels=320 out_channels=320 size=12 kernel=3 stride=2 padding=1 dtype=fp16 pass=train layout=channels_last torch=2.10 "
	testenv.CuDNN(t, "9.24.1")
	testenv.CuDNN(t, "9.28.1")
	b := newBench(t)
	m, err := results.MatchBy(results.TableOf([]results.Record{recordOf(t, b, layer+"cudnn=9.24.1"), recordOf(t, b, layer+"cudnn=9.28.1")}), "cudnn")
	if err != nil {
		t.Fatal(err)
	}
	request, err := OfRegression(m, 1)
	if err != nil {
		t.Fatal(err)
	}
	_, files := written(t, b, request)
	wantIn(t, files["report.md"], "The weight gradient goes from eng9 to eng10", "12.75 MiB for its weight gradient", "!eng46", "!faulty",
		"do not file this. It is too small to be worth filing", "None is needed", "**Affected:** cuDNN 9.28.1; PyTorch 2.16.0\n")
	wantIn(t, files["details.md"], "2.10.0 | no |", "| 2.16.0 | yes |", "!Every workaround")
	wantIn(t, files["repro.c"], ".pass = WGRAD", "!.pass = FWD", "!.pass = DGRAD")
}

func TestARecordCannotNameALibraryToLoad(t *testing.T) {
	r := results.Record{Case: questionOf(t, unet).Case, Target: results.Target{Device: "a100-80gb", Torch: "2.10.0", CuDNN: "./libcudnn.so.9"}}
	if _, err := ofPair(&r, &r); err == nil || !strings.Contains(err.Error(), "is no version") {
		t.Errorf("got %v", err)
	}
}

func TestAnonymous(t *testing.T) {
	for text, want := range map[string]string{
		`cannot open "/home/alice/env/lib/libcudnn.so.9": gone`: `cannot open "…/libcudnn.so.9": gone`,
		`path=C:\Users\alice\x.dll`:                             `path=…/x.dll`,
		"1/2 of dgrad/wgrad":                                    "1/2 of dgrad/wgrad",
	} {
		if got := anonymous(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
