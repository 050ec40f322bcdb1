// Package lostconfigs finds the configurations that cuDNN 9.8 to 9.11 rank and then lose when there is no GPU.
// It is C, since planning workers, rehearsals and repro.c all use it.
package lostconfigs

import _ "embed"

// Listen is the C that reads those configurations from cuDNN's log.
//
//go:embed listen.h
var Listen string

// Restore is the C that puts them back for a program that calls cuDNN itself.
//
//go:embed restore.h
var Restore string

// A Config is one that cuDNN lost.
type Config struct {
	// Position is how many of the heuristic's results were ranked before it.
	Position int
	Engine   int64
	Knobs    []Knob // in order of kind
}

// A Knob is one setting of an engine.
type Knob struct{ Kind, Value int64 }
