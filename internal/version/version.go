// Package version compares dotted versions, lists cuDNN's releases, and holds convcliff's own version.
package version

// Number is the version of this source.
const Number = "0.3.0"
