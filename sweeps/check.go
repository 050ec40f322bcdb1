package sweeps

import "github.com/convcliff/convcliff/internal/usererr"

// Check returns the number of cases in the spec, or the first fault in it. It
// does not look at the machine. Cases that are no convolution are a fault only if
// all are; the warnings name the entries that have nothing else, and what of a log makes no case.
func (s *Spec) Check() (total int, warnings []string, err error) {
	var firstInvalid error
	anyValid := false
	for b, err := range s.outlines { // Count first, so that the limit is met at once.
		if err != nil {
			return 0, nil, err
		}
		total += b.count
		if total > maxCases {
			return 0, nil, usererr.Errorf("%s: the sweep has more cases than the limit of %d", b.where, maxCases)
		}
	}
	total = 0 // Ranges that overlap have fewer values than their outlines.
	for b := range s.blocks {
		total += b.count
		invalid := b.invalid()
		switch {
		case invalid == nil:
			anyValid = true
		case firstInvalid == nil:
			firstInvalid = invalid
			fallthrough
		case len(warnings) < 10:
			warnings = append(warnings, invalid.Error())
		}
	}
	if !anyValid {
		return 0, nil, firstInvalid
	}
	return total, append(warnings, s.log.notes()...), nil
}
