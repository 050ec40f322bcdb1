package results

// Measurement holds the keys of a record that only a device can fill.
type Measurement struct {
	Time *Time `json:"time"`
	// TFLOPS is the direct algorithm's operations over the median time, in 10¹² a second.
	TFLOPS *float64 `json:"tflops,omitempty"`
	// DevicePeakBytes is the most memory that the device showed in use, with the CUDA
	// context and other processes. DeviceIdleBytes is what it showed before the case.
	DevicePeakBytes *int64 `json:"device_peak_bytes,omitempty"`
	DeviceIdleBytes *int64 `json:"device_idle_bytes,omitempty"`
	// HeldPeakBytes is the most that the cudnn runner's own buffers came to, unrounded.
	HeldPeakBytes *int64 `json:"held_peak_bytes,omitempty"`
	// Throttling names what held the clocks down while timing, such as "power_cap" or "thermal".
	Throttling []string `json:"throttling,omitempty"`
	// OtherProcesses is how many others computed on the GPU while timing.
	OtherProcesses *int `json:"other_processes,omitempty"`
	// Verification is that of the step that came nearest to its tolerance, or went furthest past it.
	Verification *Verification `json:"verification,omitempty"`
	// Kernels are those that PyTorch's profiler saw in one pass, longest first.
	Kernels []Kernel `json:"kernels,omitempty"`
}

// Time is how long a pass took, in milliseconds.
type Time struct {
	MedianMS float64 `json:"median_ms"`
	// LowMS and HighMS bound the median at 95% confidence. They are nil below six samples.
	LowMS       *float64  `json:"median_low_ms"`
	HighMS      *float64  `json:"median_high_ms"`
	SamplesMS   []float64 `json:"samples_ms"` // in the order taken
	FirstCallMS float64   `json:"first_call_ms"`
	// Stopped says why sampling ended: "noise" (it was low enough), "time limit" or "sample limit".
	Stopped string `json:"stopped,omitempty"`
	// Covers says in words what is in a sample. Only a record's own time has it.
	Covers string `json:"covers,omitempty"`
}

// A Verification compares some of a pass's results with a reference computed on the CPU.
type Verification struct {
	Passed  bool `json:"passed"`
	Outputs int  `json:"outputs"` // how many were compared
	// Error is the largest difference, over the typical size of a result. It is nil if one was not finite.
	Error     *float64 `json:"error"`
	Tolerance float64  `json:"tolerance"`
}

// A Kernel is one kernel's total time in a pass.
type Kernel struct {
	Name string  `json:"name"`
	MS   float64 `json:"ms"`
}

// Hardware holds the keys of Env that describe the device of a measured record.
type Hardware struct {
	GPU    string `json:"gpu,omitempty"`
	RanOn  string `json:"ran_on,omitempty"` // "cuda:1", or "cpu"
	Driver string `json:"driver,omitempty"`
	// CUDA is the version that the cuDNN, or the PyTorch, was built for.
	CUDA string `json:"cuda,omitempty"`
	// TorchBuild is torch.__version__ of the PyTorch that ran the case.
	TorchBuild string `json:"torch_build,omitempty"`
	// SMClockMHz is the lowest that was read while timing.
	SMClockMHz     int `json:"sm_clock_mhz,omitempty"`
	MaxSMClockMHz  int `json:"max_sm_clock_mhz,omitempty"`
	MemoryClockMHz int `json:"memory_clock_mhz,omitempty"`
}
