//go:build !linux

package child

import (
	"os"
	"syscall"
)

func signalOnClose(*os.File, int, syscall.Signal) {}
