package logs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// realLog has a real cuDNN log the calls of cudnn_calls.py.
func realLog(t *testing.T, version, cardJSON string) string {
	t.Helper()
	library, path := testenv.CuDNN(t, version), filepath.Join(t.TempDir(), "cudnn.log")
	cmd := exec.Command(testenv.Python(t, "2.10"), "testdata/cudnn_calls.py", library, cardJSON)
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+filepath.Dir(library), "CUDA_VISIBLE_DEVICES=",
		"CUDNN_LOGLEVEL_DBG=3", "CUDNN_LOGINFO_DBG=1", "CUDNN_LOGERR_DBG=1", "CUDNN_LOGDEST_DBG="+path)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const (
	legacyLayer = "Conv2d(16, 32, 3, stride=2, padding=(1, 0), groups=4, bias=False) on 8x16x32x48, "
	fusedCase   = "fp16 Conv2d(8, 16, 3, bias=False) on 2x8x11x11, fwd: named 1"
	fusedNotes  = "; it is fused with relu_fwd; it pads by 0x0 before and 1x1 after, and the case has an input that is padded already"
	// executedCase is also that of execute.log, one entry of what cuDNN 9.10.2 logs for cudnn_calls.py.
	executedCase = "fp16 Conv2d(8, 16, 3, padding=1, bias=False) on 2x8x10x10, fwd:"
	executedPlan = " eng28{k2=4,k3=0}"
)

var legacyCases = []string{
	"fp16 " + legacyLayer + "fwd, channels_last: ran 2 IMPLICIT_PRECOMP_GEMM of several in 4096",
	"fp16 " + legacyLayer + "dgrad, channels_last: ran 1 FFT in 4096",
	"fp16 " + legacyLayer + "wgrad, channels_last: ran 1 ALGO_3 in 4096",
	"fp32 " + legacyLayer + "fwd, channels_last, no TF32: ran 1 IMPLICIT_PRECOMP_GEMM in 4096; it is fused with bias, activation",
}

func TestRealCuDNNLogs(t *testing.T) {
	card, err := devices.Load("a100-80gb")
	if err != nil {
		t.Fatal(err)
	}
	const refused = " CUDNN_STATUS_BAD_PARAM" // cuDNN 8 wants a handle for a graph.
	for version, want := range map[string]struct {
		card, device string
		graphs       []string
	}{
		"8.9.7":  {graphs: []string{fusedCase + refused + fusedNotes, executedCase + " named 1" + refused}},
		"9.10.2": {string(card.CuDNNJSON()), card.Name, []string{fusedCase + fusedNotes, executedCase + " ran 2" + executedPlan}},
		"9.24.1": {graphs: []string{fusedCase + fusedNotes, executedCase + " named 1"}},
	} {
		t.Run(version, func(t *testing.T) {
			log, err := Read(strings.NewReader(realLog(t, version, want.card)), "f")
			got := strings.Join(spell(log, err), "\n")
			got = regexp.MustCompile(` at line \d+`).ReplaceAllString(got, "")
			lines := slices.Concat(legacyCases, want.graphs,
				[]string{"left out the fwd of int8 8x16x32x48 with the weight 32x4x3x3: a case has no type int8"})
			if got != strings.Join(lines, "\n") {
				t.Fatalf("got:\n%s\nwant:\n%s", got, strings.Join(lines, "\n"))
			}
			if log.CuDNN != version || log.Device != want.device || log.Torch != "none" || !log.IsPartial {
				t.Errorf("%+v", log)
			}
		})
	}
}

func TestCuDNNLogsAsPeopleSaveThem(t *testing.T) {
	entry := sample(t, "execute.log")
	for name, text := range map[string]string{
		"as it is":          entry,
		"gzipped":           inputtest.Gzip(entry),
		"from Windows":      "\ufeff" + strings.ReplaceAll(entry, "\n", "\r\n"),
		"with no indents":   regexp.MustCompile(`i! +`).ReplaceAllString(entry, "i! "),
		"behind a launcher": regexp.MustCompile(`(?m)^`).ReplaceAllString(entry, "[rank0]: "),
		"among other lines": strings.ReplaceAll(entry, "\n", "\nloss = [0.25]\n"),
	} {
		t.Run(name, func(t *testing.T) { expect(t, text, executedCase+" ran 1"+executedPlan) })
	}
}

// A log ends anywhere when its program is killed.
func TestACutCuDNNLogIsNeverMisread(t *testing.T) {
	entry := sample(t, "execute.log")
	for end := 0; end < strings.Index(entry, "Time: "); end += 3 {
		log, err := readLines(strings.NewReader(entry[:end]), "f")
		if got := spell(log, err); err == nil && !slices.Equal(got, []string{executedCase + " ran 1"}) {
			t.Fatalf("cut after %q, it reads as %q", entry[end-30:end], got)
		}
	}
}

func TestCuDNNsOwnLogBeatsTheOthersOfItsStream(t *testing.T) {
	expect(t, alarm+sample(t, "execute.log"), executedCase+" ran 1"+executedPlan,
		"it is read as a cuDNN log; what it has of text from XLA is passed over, so that nothing counts twice")
}

func TestTheKnobsAreThoseOfNVIDIAsHeader(t *testing.T) {
	folder := filepath.Dir(filepath.Dir(testenv.CuDNN(t, "9.28.1")))
	header, err := os.ReadFile(filepath.Join(folder, "include", "cudnn_graph.h"))
	if err != nil {
		t.Fatal(err)
	}
	knobs := regexp.MustCompile(`CUDNN_KNOB_TYPE_(\w+)[ A-Z_]*= (\d+)`).FindAllStringSubmatch(string(header), -1)
	if len(knobs) < len(knobNumbers) {
		t.Errorf("the header has %d knobs, and the table %d", len(knobs), len(knobNumbers))
	}
	for _, knob := range knobs {
		number, isKnown := knobNumbers[knob[1]]
		if knob[1] != "COUNTS" && (!isKnown || number != parseNumbers(knob[2], ",")[0]) {
			t.Errorf("%s is %s, and the table has %d", knob[1], knob[2], number)
		}
	}
}
