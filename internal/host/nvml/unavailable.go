//go:build !linux || !cgo

package nvml

import "github.com/convcliff/convcliff/internal/host/dl"

// A Library never opens in this build, and each method returns dl.ErrUnavailable.
type Library struct{}

type handles struct{}

// OpenPath fails in this build.
func OpenPath(string) (*Library, error) { return nil, dl.ErrUnavailable }

// Close fails in this build.
func (*Library) Close() error { return dl.ErrUnavailable }

// DriverVersion fails in this build.
func (*Library) DriverVersion() (string, error) { return "", dl.ErrUnavailable }

// Devices fails in this build.
func (*Library) Devices() ([]*Device, error) { return nil, dl.ErrUnavailable }

func (*Library) byUUID(string) (*Device, error) { return nil, dl.ErrUnavailable }

// Memory fails in this build.
func (*Device) Memory() (usedBytes, totalBytes int64, err error) { return 0, 0, dl.ErrUnavailable }

// Clocks fails in this build.
func (*Device) Clocks() (Clocks, error) { return Clocks{}, dl.ErrUnavailable }

// Throttling fails in this build.
func (*Device) Throttling() ([]string, error) { return nil, dl.ErrUnavailable }

func (*Device) processes() ([]int, error) { return nil, dl.ErrUnavailable }
