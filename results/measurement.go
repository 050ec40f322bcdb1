package results

// Measurement holds the keys of a record that only a device can fill.
type Measurement struct {
	Time *Time `json:"time"`
	// DevicePeakBytes is the most memory that the device showed in use.
	DevicePeakBytes *int64 `json:"device_peak_bytes,omitempty"`
}

// Time is how long a pass took, in milliseconds.
type Time struct {
	MedianMS float64 `json:"median_ms"`
	// LowMS and HighMS bound the median at 95% confidence. They are nil below six samples.
	LowMS       *float64  `json:"median_low_ms"`
	HighMS      *float64  `json:"median_high_ms"`
	SamplesMS   []float64 `json:"samples_ms"` // in the order taken
	FirstCallMS float64   `json:"first_call_ms"`
}

// Hardware holds the keys of Env that describe the device of a measured record.
type Hardware struct {
	GPU    string `json:"gpu,omitempty"`
	Driver string `json:"driver,omitempty"`
}
