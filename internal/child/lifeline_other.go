//go:build !linux

package child

import "os"

func killOnClose(*os.File, int) {}
