package errlog

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

// largeSampleWarning is from PyTorch's Convolution.cpp, as compact text.
const largeSampleWarning = "non-batch-splittable"

// Releases returns those of PyTorch, oldest first, that print the log's warnings. cudnn is the version that they
// would load, or "" for the one that each ships. It is nil if no warning tells, or if no release fits.
func (l *Log) Releases(cudnn string) (versions []string) {
	const ampere = 800
	if !l.hasLargeSample && !l.Has(Harmless) {
		return nil
	}
	for _, release := range torch.Releases() {
		fits := !release.Bare() && (release.Version == "2.3.0" || !l.Has(Harmless))
		if fits && l.hasLargeSample {
			// Releases before 2.5 keep such a sample from cuDNN too, but say nothing.
			env := torch.Env{Release: release, CuDNN: cudnn, DeviceVer: ampere, Capacity: torch.Unlimited}
			rule := torch.Run(probe(conv.FP32, 400), env, nil).Rule
			fits = version.Compare(release.Version, "2.5") >= 0 && rule != nil && rule.ID == torch.RuleIndex32
		}
		if fits {
			versions = append(versions, release.Version)
		}
	}
	return versions
}
