package cudnnlib

import (
	"encoding/json"
)

// MarshalJSON writes what is unknown as null.
func (l Library) MarshalJSON() ([]byte, error) {
	type plain Library
	entry := struct {
		plain
		Build *string `json:"build"`
		CUDA  *int    `json:"cuda"`
	}{plain: plain(l)}
	if l.Build != "" {
		entry.Build = &l.Build
	}
	if l.CUDA != 0 {
		entry.CUDA = &l.CUDA
	}
	return json.Marshal(entry)
}
