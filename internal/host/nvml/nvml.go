// Package nvml reads memory, clocks and processes from NVIDIA's management
// library, which comes with the driver. It changes nothing on a card and makes
// no CUDA context. Everything here is safe for concurrent use until Close.
package nvml

import (
	"fmt"
	"os"

	"github.com/convcliff/convcliff/internal/each"
)

// libraryName is the driver's own name for the library.
const libraryName = "libnvidia-ml.so.1"

// Open loads and starts the system's NVML. Its error says what is missing.
func Open() (*Library, error) { return OpenPath(libraryName) }

// A Device is one GPU, or one MIG slice of it.
type Device struct {
	// Index is the one that nvidia-smi shows, which need not be CUDA's. A slice has its card's.
	Index int
	Name  string
	// UUID is spelt "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", or with "MIG-".
	UUID string

	handles
}

// Identity returns the three fields, so that a Device is a timeline.GPU.
func (d *Device) Identity() (index int, name, uuid string) { return d.Index, d.Name, d.UUID }

// Clocks are a card's clocks at one moment.
type Clocks struct {
	SMMHz, MaxSMMHz, MemoryMHz int
}

// OtherProcesses counts the other processes that compute on the device. Call
// it from a process that has a context there: in a container, where no PID in
// the list is the caller's, one of them is taken to be.
func (d *Device) OtherProcesses() (int, error) {
	pids, err := d.processes()
	if others := len(each.Keep(pids, func(pid int) bool { return pid != os.Getpid() })); others < len(pids) {
		return others, err
	}
	return max(0, len(pids)-1), err
}

// ByCUDAUUID finds the device or MIG slice whose UUID cuDeviceGetUuid_v2 gave.
func (l *Library) ByCUDAUUID(u [16]byte) (*Device, error) {
	return l.ByUUID(fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:]))
}

// ByUUID finds a device by its whole UUID. Without its "GPU-" or "MIG-", as PyTorch prints it, both are tried.
func (l *Library) ByUUID(uuid string) (*Device, error) {
	const bare = 36
	if len(uuid) != bare {
		return l.byUUID(uuid)
	}
	d, err := l.byUUID("GPU-" + uuid)
	if err != nil {
		if slice, sliceErr := l.byUUID("MIG-" + uuid); sliceErr == nil {
			return slice, nil
		}
	}
	return d, err
}
