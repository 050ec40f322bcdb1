// Package dl loads shared libraries at run time, so that convcliff builds with
// no NVIDIA toolkit and starts with no driver. It needs Linux and cgo.
package dl

import "errors"

// ErrUnavailable is what loading returns in a build that cannot load libraries.
var ErrUnavailable = errors.New("this build of convcliff cannot load NVIDIA's libraries: that needs Linux and cgo")
