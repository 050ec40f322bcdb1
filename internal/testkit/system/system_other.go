//go:build !linux

package system

import (
	"testing"
)

// Without skips the test.
func Without(t *testing.T, _ []Feature, _ func(t *testing.T)) {
	t.Helper()
	t.Skip("only Linux has a sandbox")
}
