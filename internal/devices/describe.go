package devices

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
)

// number is a key of cuDNN's description, with the values that a real card could have.
type number struct {
	key         string
	least, most int64
	usual       int64 // What stands in for a missing key, or required.
}

const required = -1

func numbers(a Architecture) []number {
	reserved := int64(1024)
	if a.DeviceVer < 800 {
		reserved = 0
	}
	const most = math.MaxInt32
	return []number{
		{"deviceVer", 300, 9990, required},
		{"multiProcessorCount", 1, 4096, required},
		{"totalGlobalMem", 256 * units.MiB, 1 << 50, required},
		{"maxSharedMemoryPerBlockOptin", 16 * units.KiB, 16 * units.MiB, required},
		{"l2CacheSize", 1, most, required},
		{"smClockRateKHz", 0, most, required},
		{"memClockRateKHz", 0, most, required},
		{"warpSize", 32, 32, 32},
		{"maxSharedMemoryPerBlock", 1, most, 49152},
		{"oversizedSharedMemoryPerBlock", 0, most, 0},
		{"reservedSharedMemoryPerBlock", 0, most, reserved},
		{"maxRegistersPerSM", 1, most, 65536},
		{"regsPerBlock", 1, most, 65536},
		{"maxCtasPerSM", 1, most, int64(a.BlocksPerSM)},
		{"maxThreadsPerBlock", 1, most, 1024},
		{"maxThreadsPerSM", 1, most, int64(a.ThreadsPerSM)},
		{"driverVer", 0, most, 13000},
		{"memoryBusWidth", 0, most, 384}, // cuDNN 9.29 requires it, and its value changes no plan.
	}
}

// usualOthers holds the remaining keys that cuDNN needs.
var usualOthers = map[string]string{
	"maxBlockSize": "[1024,1024,64]", "maxGridSize": "[2147483647,65535,65535]",
	"supportCoopLaunch": "1", "pciDeviceId": "0", "isTccDriver": "0", "cudaDeviceId": "0",
}

// describe checks and completes cuDNN's description. It keeps keys that it does not know, for newer cuDNN.
func describe(data []byte) (Profile, error) {
	var keys map[string]json.RawMessage
	if json.Unmarshal(data, &keys) != nil {
		return Profile{}, errors.New(`"cudnn" must be an object`)
	}
	var p Profile
	if json.Unmarshal(keys["deviceName"], &p.GPU) != nil || p.GPU == "" || len(p.GPU) > 255 {
		return Profile{}, errors.New(`"deviceName" must be the card's name, in at most 255 bytes`)
	}
	_ = json.Unmarshal(keys["deviceVer"], &p.DeviceVer) // The loop reports a bad one.
	values := map[string]int64{}
	for _, n := range numbers(p.Architecture()) {
		value := n.usual
		if text, given := keys[n.key]; !given && value == required {
			return Profile{}, fmt.Errorf("%q is missing", n.key)
		} else if given && (json.Unmarshal(text, &value) != nil || value < n.least || value > n.most) {
			return Profile{}, fmt.Errorf("%q is %s, and must be a whole number from %d to %d",
				n.key, phrase.Printable(phrase.Clip(string(text))), n.least, n.most)
		}
		values[n.key], keys[n.key] = value, fmt.Append(nil, value)
	}
	for _, key := range slices.Sorted(maps.Keys(usualOthers)) {
		usual := usualOthers[key]
		var three []uint32
		var one int64
		switch text := keys[key]; {
		case text == nil || string(text) == "null":
			keys[key] = []byte(usual)
		case usual[0] == '[' && (json.Unmarshal(text, &three) != nil || len(three) != 3):
			return Profile{}, fmt.Errorf("%q must be three sizes, such as %s", key, usual)
		case usual[0] != '[' && json.Unmarshal(text, &one) != nil && json.Unmarshal(text, new(bool)) != nil:
			return Profile{}, fmt.Errorf("%q must be a whole number, such as %s", key, usual)
		}
	}
	text, err := json.Marshal(keys)
	p.GPU = phrase.Printable(p.GPU)
	p.SMs = int(values["multiProcessorCount"])
	p.TotalBytes = values["totalGlobalMem"]
	p.cudnn = string(text)
	return p, err
}
