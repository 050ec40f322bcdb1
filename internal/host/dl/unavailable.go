//go:build !linux || !cgo

package dl

import "unsafe"

// Available reports whether this build can load libraries.
const Available = false

// A Library is never loaded in this build.
type Library struct{}

// Open returns ErrUnavailable.
func Open(string) (*Library, error) { return nil, ErrUnavailable }

// Path returns "".
func (*Library) Path() string { return "" }

// Symbol returns ErrUnavailable.
func (*Library) Symbol(string) (unsafe.Pointer, error) { return nil, ErrUnavailable }
