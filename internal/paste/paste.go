// Package paste finds convolutions in what users copy from a terminal, a script or a bug report: Python code,
// a printed model, or the ConvolutionParams block of a cuDNN error. Package plain cleans the text, [Layers] reads
// each layer in it, and [Choose] picks the one that takes the user's input.
//
// No result holds text from the paste but numbers, and short names of letters, digits, dots, hyphens
// and underscores. So a paste cannot act in a script, a shell line or a report.
package paste

import (
	"regexp"

	"github.com/convcliff/convcliff/internal/phrase"
)

var notOfAName = regexp.MustCompile(`[^\w.-]+`)

// safeName returns a name from the paste as a result may hold it.
func safeName(name string) string { return phrase.Clip(notOfAName.ReplaceAllString(name, "_")) }
