//go:build linux && cgo

package measure

import (
	"errors"
	"fmt"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/engine/reference"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

// The worker's calls are all on the main thread, as CUDA's current context needs.
func init() { worker.Serve(role, new(card).handle) }

// A card is the worker's side: one GPU, with cuDNN on it.
type card struct {
	*cuda.Context
	cudnn      *cudnn.Device
	monitor    *Monitor
	totalBytes int64
	// flush is a buffer of the size of L2. Writing to it clears that cache.
	flush      cuda.Address
	flushBytes int64
	patterns   map[conv.DType]*reference.Patterns

	send   func(reply)
	doing  string
	saidAt time.Time
}

func (c *card) handle(q request, send func(reply)) {
	c.send = send
	var r reply
	var err error
	switch {
	case q.Open != nil:
		r.About, err = c.open(*q.Open)
	case q.Job != nil:
		r.Result, err = c.run(q.Job)
	case q.Plans != nil:
		r.Plans = c.plans(*q.Plans)
	case q.Try != nil:
		r.Trial, err = c.try(*q.Try)
	default:
		_, r.System, err = openDriver()
	}
	if err != nil {
		r = reply{Err: err.Error(), NoGPU: errors.Is(err, cuda.ErrNoGPU)}
	}
	send(r)
}

// say tells the parent what is under way, for it to blame if the worker dies.
func (c *card) say(format string, args ...any) {
	c.doing, c.saidAt = fmt.Sprintf(format, args...), time.Now()
	c.send(reply{Doing: c.doing})
}

// alive gives a sign of life if one is due, and reports whether it was.
func (c *card) alive() bool {
	due := time.Since(c.saidAt) > 100*time.Millisecond
	if due {
		c.say("%s", c.doing)
	}
	return due
}

func openDriver() (*cuda.Driver, System, error) {
	driver, err := cuda.Open()
	if err != nil {
		return nil, System{}, err
	}
	devices, err := driver.Devices()
	return driver, System{driver.Version, devices}, err
}

func (c *card) open(s source) (about About, err error) {
	driver, system, err := openDriver()
	if err != nil {
		return about, err
	}
	if s.Ordinal >= len(system.Devices) {
		return about, errors.New("the driver no longer shows it")
	}
	device := system.Devices[s.Ordinal]
	library, err := cudnn.Load(s.Library)
	if err != nil {
		return about, err
	}
	about.CuDNN, about.CUDA = library.Version(), library.CUDAVersion()
	if about.CUDA/1000 > driver.Version/1000 {
		return about, fmt.Errorf("cuDNN %s is built for CUDA %d, and the driver supports only CUDA %s; update the driver, "+
			"or name a CUDA %d build with --cudnn",
			about.CuDNN, about.CUDA/1000, cuda.Version(driver.Version), driver.Version/1000)
	}
	if !library.HasNVRTC() {
		about.Warnings.Add(warning.NVRTCMissing,
			"NVRTC is not beside this cuDNN, so its runtime-compiled engines are left out of the ranking")
	}
	if c.monitor, err = NewMonitor(device.UUID); err != nil {
		about.Warnings.Add(warning.NVMLMissing, "the device's own peak, its clocks and its timeline are unknown: %v", err)
	} else {
		about.Driver = c.monitor.Driver
	}

	c.monitor.Begin("", 0)
	if c.Context, err = driver.Attach(s.Ordinal); err != nil {
		return about, err
	}
	if c.cudnn, err = library.Open(c.Stream()); err != nil {
		return about, fmt.Errorf("cuDNN %s on the %s: %w", about.CuDNN, device.Name, err)
	}
	plain := conv.New(32, 32, conv.Shape{32, 32}, conv.Shape{3}).Problem(conv.Forward)
	if len(c.plans(question{Problem: plain, Legacy: version.Compare(about.CuDNN, "9") < 0})) == 0 {
		return about, fmt.Errorf("cuDNN %s has no plan for a plain 3x3 convolution on the %s; name another with --cudnn",
			about.CuDNN, device.Name)
	}
	about.Properties, _ = c.cudnn.Properties() // Only a captured profile wants them, and it can do without.
	c.monitor.NoteMemory()
	seen := c.monitor.End()
	about.ContextBytes = seen.PeakBytes - seen.IdleBytes

	const page = 2 * units.MiB // what the driver rounds to
	c.totalBytes, c.flushBytes = device.TotalBytes, max(page, (device.L2Bytes()+page-1)/page*page)
	if c.monitor != nil {
		c.monitor.gpu.own = c.flushBytes
	}
	c.patterns = map[conv.DType]*reference.Patterns{}
	c.flush, err = c.Alloc(c.flushBytes)
	return about, err
}

func (c *card) plans(q question) (plans []cudnn.Plan) {
	c.say("planning %s", q.Problem.Pass)
	if q.Legacy {
		return c.cudnn.Algorithms(q.Problem)
	}
	for plan := range c.cudnn.Plans(q.Problem) {
		plans = append(plans, plan)
		if !q.All {
			break
		}
		c.alive()
	}
	return plans
}
