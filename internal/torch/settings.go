package torch

import (
	"regexp"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
)

var allocatorText = regexp.MustCompile(`^(\w+:([\w.]+|\[[\w:,>]*\])(,|$))+$`)

// NormalizeAllocator checks the form of a value of PYTORCH_CUDA_ALLOC_CONF, and returns it as records hold it.
func NormalizeAllocator(text string) (string, error) {
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), ""), ",")
	if !allocatorText.MatchString(text) {
		return "", input.Errorf("%q is no list of settings such as expandable_segments:True", input.Clip(text))
	}
	return text, nil
}
