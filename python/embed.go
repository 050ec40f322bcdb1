// Package python holds the source of convcliff's Python package, for the commands that print or run a part of it.
// It is here because Go embeds only what is beside it, and is no part of the Go API that releases keep.
package python

import "embed"

// Slabs is the module that computes a convolution in slabs. It imports nothing of the package.
//
//go:embed convcliff/_slabs.py
var Slabs string

// Package holds the folder convcliff. Its guard needs nothing but PyTorch.
//
//go:embed convcliff/*.py
var Package embed.FS
