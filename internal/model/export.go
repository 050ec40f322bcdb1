package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/cmdline"
	"github.com/convcliff/convcliff/internal/input"
)

// Spec returns the run's distinct convolutions, in order, as a sweep's spec for the same target.
func (r *Report) Spec() ([]byte, error) {
	var cases []string
	modules := map[string][]string{}
	for _, l := range r.Layers {
		if l.Convolution == nil {
			continue
		}
		var pairs []string
		for _, setting := range l.Case.Settings() {
			pairs = append(pairs, setting[0]+": "+setting[1])
		}
		entry := "{" + strings.Join(pairs, ", ") + "}"
		if modules[entry] == nil {
			cases = append(cases, entry)
		}
		if !slices.Contains(modules[entry], l.Name()) {
			modules[entry] = append(modules[entry], l.Name())
		}
	}
	if len(cases) == 0 {
		return nil, input.Errorf("%s runs no convolution, so there are no cases to export", r.Subject)
	}
	spec := fmt.Appendf(nil, "# %s\nname: %s\naxes:\n", input.Printable(r.Run), strconv.Quote(r.Subject))
	for _, setting := range cmdline.TargetSettings(r.Target) {
		spec = fmt.Appendf(spec, "  %s: %s\n", setting[0], strconv.Quote(setting[1]))
	}
	spec = append(spec, "cases:\n"...)
	for _, entry := range cases {
		spec = fmt.Appendf(spec, "  - %s # %s\n", entry, input.Printable(someOf(modules[entry])))
	}
	return spec, nil
}
