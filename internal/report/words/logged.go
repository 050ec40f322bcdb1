package words

import (
	"cmp"
	"fmt"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Milliseconds spells a time from a trace: "0.197 ms".
func Milliseconds(ms float64) string { return fmt.Sprintf("%.3f ms", ms) }

// RanOn says what a trace shows a pass run on: "cuDNN's kernel NAME, on tensor cores".
func RanOn(t *results.Traced) string {
	name := phrase.Printable(string(t.Algorithm))
	switch {
	case t.Backend == results.BackendNative:
		return "PyTorch's own " + name
	case t.TensorCores == nil:
		return "cuDNN's kernel " + name
	}
	return "cuDNN's kernel " + name + phrase.Either(*t.TensorCores, ", on tensor cores", ", without tensor cores")
}

// Forecast spells a plan in a few words: "eng47, tensor cores, 28.69 MiB".
func Forecast(f *results.Forecast) string {
	if f.Status != results.OK {
		return Status(f.Status)
	}
	text := phrase.Printable(cmp.Or(results.EngineOf(f.Algorithm), "cuDNN"))
	if f.Backend == results.BackendNative {
		text = "PyTorch's own " + text
	}
	if f.TensorCores != nil {
		text += phrase.Either(*f.TensorCores, ", tensor cores", ", no tensor cores")
	}
	if f.WorkspaceBytes != nil {
		text += ", " + units.Bytes(*f.WorkspaceBytes)
	}
	return text
}

// LoggedFailure says as a clause how a log shows its convolution fail, or returns "".
func LoggedFailure(l *results.Logged) string {
	switch l.Failure {
	case "":
		return ""
	case results.XLANoAlgorithm:
		return "XLA failed to find an algorithm for it"
	case results.XLAOutOfMemory:
		return "XLA ran out of memory while it tried algorithms for it"
	case results.XLAAllFailed:
		const mostNamed = 6
		var engines phrase.Tally
		for _, plan := range l.FailedPlans {
			engines.Add(phrase.Printable(results.EngineOf(plan)))
		}
		if len(engines.Texts) > 0 {
			return "every engine that XLA tried failed: " + phrase.List(engines.Texts, mostNamed)
		}
		return "every engine that XLA tried failed"
	}
	return "cuDNN failed its last call with " + phrase.Printable(l.Failure)
}
