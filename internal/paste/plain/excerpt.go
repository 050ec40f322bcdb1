package plain

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/units"
)

// systemWords are words, in lower case, of which every line about the machine has one.
var systemWords = []string{"torch", "cudnn", "nvidia", "tesla", "geforce", "quadro", "vram", "cudamalloc"}

// telling are words, in lower case, of which every error, layer and description of a machine has one nearby.
var telling = append([]string{
	"error", "exception", "warning", "of memory", "to allocate", "currently allocated", "traceback",
	"conv1d", "conv2d", "conv3d", "convtranspose", "convolution", "slow_conv", "vol2col", "kernel_size",
}, systemWords...)

// Excerpt returns the lines of a long log that lie near a telling word, which spares the patterns
// the progress lines between. A text of up to 1 MiB, as any pasted code is, is returned whole.
func Excerpt(text string) string {
	const nearLines = 50
	if len(text) <= units.MiB {
		return text
	}
	var kept strings.Builder
	var passed []string // the latest lines that were not kept
	toKeep := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		if hasAny(line, telling) {
			kept.WriteString(strings.Join(passed, ""))
			passed, toKeep = nil, 1+nearLines
		}
		if toKeep > 0 {
			kept.WriteString(line)
			toKeep--
			continue
		}
		passed = append(passed[max(0, len(passed)-nearLines):], line)
	}
	return kept.String()
}

// hasAny reports whether a line has any of some words, which are in lower case.
func hasAny(line string, words []string) bool {
	lower := strings.ToLower(line)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

// AboutSystem returns the lines that may describe the machine, which spares the patterns most of a long log.
func AboutSystem(lines string) string {
	var b strings.Builder
	for line := range strings.Lines(lines) {
		if hasAny(line, systemWords) {
			b.WriteString(line)
		}
	}
	return b.String()
}
