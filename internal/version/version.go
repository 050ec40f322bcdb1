// Package version holds convcliff's version, which every record carries.
package version

// Number is the version of this source.
const Number = "0.2.0"
