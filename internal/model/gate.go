package model

import "slices"

// WhyNotCertain lists why a run that is not known to fail cannot be said to fit. It is empty for a certain fit.
func (r *Report) WhyNotCertain() []string {
	reasons := slices.Clone(r.Unchecked)
	if r.Fits == nil && len(reasons) == 0 {
		reasons = append(reasons, "a workspace is unknown")
	}
	if r.stepsLeft() < endless {
		reasons = append(reasons, "memory grows from step to step")
	}
	return reasons
}
