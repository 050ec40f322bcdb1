package errlog

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// A fallback is a rule by which some releases keep convolutions from cuDNN, and so unfold them into a column buffer.
type fallback struct {
	rule string
	// what completes "PyTorch keeps ... from cuDNN".
	what, advice string
	// probe is a case that meets the rule wherever that holds, so that the releases are listed in package torch alone.
	probe conv.Case
	// dims is that of the convolutions which it concerns, or 0 for all.
	dims int
	// leastBytes is the smallest request that points to it.
	leastBytes int64
	// isCommon is set if most convolutions of those dimensions and that request meet it.
	isCommon bool
}

func probe(dtype conv.DType, side int64) conv.Case {
	c := conv.New(64, 64, conv.Shape{side, side, side}, conv.Shape{3})
	c.DType = dtype
	return c.Normalize()
}

var fallbacks = []fallback{
	{
		rule: torch.RuleHalf3D, what: "contiguous 16-bit 3D convolutions", probe: probe(conv.FP16, 16), dims: 3,
		advice:     "Use PyTorch 2.10 or later, or 2.9.1 with cuDNN 9.15 or later.",
		leastBytes: 256 * units.MiB, isCommon: true,
	},
	{
		// 2^31 elements of two bytes, unfolded by a kernel of 3x3, take 36 GiB, less the borders.
		rule: torch.RuleIndex32, what: "a sample of 2^31 elements or more", probe: probe(conv.FP32, 400),
		advice:     "Run the layer in slabs, or use a PyTorch that gives such samples to cuDNN, as 2.7 and 2.10 do.",
		leastBytes: 32 * units.GiB, isCommon: true,
	},
	{
		rule: torch.RuleBF16, what: "bf16 convolutions", probe: probe(conv.BF16, 16),
		advice:     "If the type is bf16, use fp16, or PyTorch 2 on a card from Ampere on.",
		leastBytes: 256 * units.MiB,
	},
}

// columnBuffer finds the signs that the request is the column buffer of PyTorch's own kernel.
func (r Reading) columnBuffer() []Finding {
	call := r.Call()
	ranOut := r.OOM.Requested.Known() && !r.OOM.Recovered || r.Log.Has(NoSize)
	isOtherCall := call.Kind == OtherCall || call.Kind == PaddingCall
	if !ranOut || isOtherCall || r.Log.Has(NotCUDA) || r.Log.Runtime() != "" || r.Log.System.NotCUDA {
		return nil
	}
	const meaning = "Its own kernel unfolds a whole sample into a column buffer, " +
		"27 times the input's size for a 3x3x3 kernel."
	for _, f := range fallbacks {
		versions := r.releasesWith(f)
		if len(versions) == 0 || !f.suits(r.OOM, call) {
			continue
		}
		found := Finding{Code: ColumnBuffer, Certainty: Possible, Advice: f.advice}
		holdsForAll := len(versions) == len(r.releases())
		// A convolution reports no workspace of cuDNN's, and its output seldom dwarfs all else, its input included.
		dwarfsTheRest := r.OOM.Allocated.Known() && r.OOM.Requested.Bytes() > 2*r.OOM.Allocated.Bytes()
		if call.Kind == ConvolutionCall && (holdsForAll || dwarfsTheRest) && f.isCommon || r.Log.Has(Fallback) {
			found.Certainty = Likely
		}
		where := "The request may be a column buffer:"
		if call.Kind == ConvolutionCall {
			where = fmt.Sprintf("It failed inside %s, so the request may be a column buffer:", call.Name)
		}
		found.Text = fmt.Sprintf("%s PyTorch %s keeps %s from cuDNN. %s", where, torch.Ranges(versions), f.what, meaning)
		if dwarfsTheRest {
			found.Text += fmt.Sprintf(" The request, %s, is %.0f%% of what the run then needed.", r.OOM.Requested,
				100*float64(r.OOM.Requested.Bytes())/float64(r.OOM.Requested.Bytes()+r.OOM.Allocated.Bytes()))
		}
		if !holdsForAll {
			found.Text += " The text does not name its release; --torch does."
		}
		return []Finding{found}
	}
	if r.Log.Has(Fallback) {
		return []Finding{{Code: ColumnBuffer, Certainty: Likely, Text: "PyTorch kept a convolution from cuDNN. " + meaning}}
	}
	return nil
}

// suits reports whether the call and the request could be those of a convolution that meets the rule.
func (f fallback) suits(o OOM, call Call) bool {
	switch {
	case f.dims != 0 && call.Dims != 0 && call.Dims != f.dims:
		return false
	case o.Requested.Known() && o.Requested.Bytes() < f.leastBytes:
		return false
	case f.rule == torch.RuleIndex32:
		return o.Requested.Known() // Only the size points to it, and that does so without a traceback.
	}
	return call.Kind == ConvolutionCall
}

// releasesWith returns those of the reading's releases that have a fallback.
func (r Reading) releasesWith(f fallback) (versions []string) {
	profile, _ := r.profile()
	for _, release := range slices.DeleteFunc(r.releases(), torch.Release.Bare) {
		env := torch.Env{Release: release, CuDNN: r.CuDNN, DeviceVer: profile.DeviceVer, Capacity: torch.Unlimited}
		if rule := torch.Run(f.probe, env, nil).Rule; rule != nil && rule.ID == f.rule {
			versions = append(versions, release.Version)
		}
	}
	return versions
}
