//go:build !linux

package system

import (
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// Without skips the test.
func Without(t *testing.T, _ []Feature, _ func(t *testing.T)) {
	testenv.Slow(t)
	t.Helper()
	t.Skip("only Linux has a sandbox")
}
