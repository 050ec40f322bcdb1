package measure

import (
	"time"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/nvml"
	"github.com/convcliff/convcliff/internal/timeline"
)

// Seen is what the card showed during one case. What could not be read is 0.
type Seen struct {
	IdleBytes, PeakBytes int64
	Clocks               nvml.Clocks // with the lowest SM clock
	Throttling           []string
	// Processes counts those that computed on the card, with the case's own.
	Processes int
	Timeline  []timeline.Sample
}

// A Monitor reads one GPU through NVML, for one case at a time. A nil Monitor sees nothing.
type Monitor struct {
	Driver string // its version

	library *nvml.Library
	gpu     withoutOwn
	seen    Seen
	sampler *timeline.Sampler
	samples []timeline.Sample // The sampler's, until it stops.
}

// withoutOwn is a GPU whose used memory leaves out what measuring itself needs.
type withoutOwn struct {
	*nvml.Device
	own int64
}

func (g withoutOwn) Memory() (used, total int64, err error) {
	used, total, err = g.Device.Memory()
	return max(used-g.own, 0), total, err
}

// NewMonitor finds a GPU by CUDA's UUID for it, since their indices differ. Close it when done.
func NewMonitor(uuid [16]byte) (*Monitor, error) {
	library, err := nvml.Open()
	if err != nil {
		return nil, err
	}
	m := &Monitor{library: library}
	if m.gpu.Device, err = library.ByCUDAUUID(uuid); err != nil {
		m.Close()
		return nil, err
	}
	m.Driver, _ = library.DriverVersion() // A record can do without.
	return m, nil
}

// Close shuts NVML down.
func (m *Monitor) Close() {
	if m != nil {
		_ = m.library.Close() // Nothing was changed that could be lost.
	}
}

// Begin starts a case, and its timeline unless interval is 0.
func (m *Monitor) Begin(label string, interval time.Duration) {
	if m == nil {
		return
	}
	m.EndTimeline()
	m.seen = Seen{}
	m.NoteMemory()
	m.seen.IdleBytes = m.seen.PeakBytes
	if interval > 0 { // If it cannot start, the case is seen to have no timeline.
		m.sampler, _ = timeline.Start(label, interval, []timeline.GPU{m.gpu}, func(s timeline.Sample) error {
			m.samples = append(m.samples, s)
			return nil
		})
	}
}

// NoteMemory reads the memory in use now.
func (m *Monitor) NoteMemory() {
	if m == nil {
		return
	}
	if used, _, err := m.gpu.Memory(); err == nil {
		m.seen.PeakBytes = max(m.seen.PeakBytes, used)
	}
}

// NoteConditions reads the clocks, the throttling and the processes now.
func (m *Monitor) NoteConditions() {
	if m == nil {
		return
	}
	if clocks, err := m.gpu.Clocks(); err == nil && (m.seen.Clocks.SMMHz == 0 || clocks.SMMHz < m.seen.Clocks.SMMHz) {
		m.seen.Clocks = clocks
	}
	reasons, _ := m.gpu.Throttling() // Not every card tells.
	m.seen.Throttling = each.WithNew(m.seen.Throttling, reasons...)
	if others, err := m.gpu.OtherProcesses(); err == nil {
		m.seen.Processes = max(m.seen.Processes, others+1)
	}
}

// EndTimeline stops the timeline, if one is running.
func (m *Monitor) EndTimeline() {
	if m == nil || m.sampler == nil {
		return
	}
	summaries, _ := m.sampler.Stop() // What was read before a failure stands.
	m.seen.PeakBytes = max(m.seen.PeakBytes, summaries[0].Peak.UsedBytes)
	m.seen.Timeline, m.samples, m.sampler = m.samples, nil, nil
}

// End returns what was seen since Begin.
func (m *Monitor) End() Seen {
	if m == nil {
		return Seen{}
	}
	m.EndTimeline()
	seen := m.seen
	m.seen = Seen{}
	return seen
}
