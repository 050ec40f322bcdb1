//go:build !linux || !cgo

package lostconfigs

// During is never reached here, since no cuDNN can be loaded.
func During(_ int, _, _ uintptr, _ func()) []Config { return nil }
