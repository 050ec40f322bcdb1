package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// Spec returns the run's distinct convolutions, in order, as a sweep's spec. given holds the keys of the target
// that the user gave, with their values.
func (r *Report) Spec(given [][2]string) ([]byte, error) {
	settingsOf := func(l *Layer) string {
		return strings.Join(each.Map(l.Case.Settings(), func(s [2]string) string { return s[0] + ": " + s[1] }), ", ")
	}
	cases := each.Group(r.Convolutions(), settingsOf)
	if len(cases) == 0 {
		return nil, usererr.Errorf("%s runs no convolution, so there are no cases to export", r.Subject)
	}
	spec := fmt.Appendf(nil, "# %s\nname: %s\n", phrase.Printable(private.Text(r.Run)), quote(r.Subject))
	// Only what was asked for is pinned, so that the spec can be swept with another Python.
	axes := "axes:\n"
	for _, setting := range given {
		spec = fmt.Appendf(spec, "%s  %s: %s\n", axes, setting[0], strconv.Quote(r.portable(setting[0], setting[1])))
		axes = ""
	}
	spec = append(spec, "cases:\n"...)
	for _, layers := range cases {
		name := results.LabelOf(each.Map(layers, func(l *Layer) string { return cmp.Or(l.Module, l.Class) })...)
		spec = fmt.Appendf(spec, "  - {name: %s, %s}\n", quote(string(name)), settingsOf(layers[0]))
	}
	return spec, nil
}

func quote(text string) string { return strconv.Quote(phrase.Printable(private.Text(text))) }

// portable spells a setting that is an absolute path so that it holds on another machine: a cuDNN by its version,
// and a profile as a file in the working folder.
func (r *Report) portable(key, value string) string {
	switch {
	case !filepath.IsAbs(input.ExpandHome(value)):
		return value
	case key == "cudnn":
		return r.Target.CuDNN
	}
	return "./" + filepath.Base(value)
}
