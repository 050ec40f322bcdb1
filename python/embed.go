// Package python holds the Python that convcliff carries: convcliff, which users import, and convcliff_worker,
// which the command runs in their Python. It is here because Go embeds only what is beside it.
package python

import "embed"

// Slabs is the module that computes a convolution in slabs. It imports nothing of the package.
//
//go:embed convcliff/_slabs.py
var Slabs string

// Channels is the module that sums a convolution over parts of its input channels. It too stands alone.
//
//go:embed convcliff/_channels.py
var Channels string

// Files holds both packages. A worker unpacks them, so traced code can import convcliff without installing it.
//
//go:embed convcliff/*.py convcliff_worker/*.py convcliff_worker/*/*.py
var Files embed.FS
