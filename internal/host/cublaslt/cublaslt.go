// Package cublaslt holds a stub of cuBLASLt, which planning workers and rehearsals share.
package cublaslt

import _ "embed"

// Source is the stub as C, for those who compile it into a library.
//
//go:embed cublaslt.h
var Source []byte
