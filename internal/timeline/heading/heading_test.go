package heading

import "testing"

func TestHeadings(t *testing.T) {
	for name, want := range map[string]Heading{
		"memory.used [MiB]":  {UsedMemory, "mib", -1, false},
		"Memory Used (MB)":   {UsedMemory, "mb", -1, false},
		"memory_used_gi_b":   {UsedMemory, "gib", -1, false},
		"Memory.Used [Mi B]": {UsedMemory, "mib", -1, false},
		"usedMiB":            {UsedMemory, "mib", -1, false},
		"GPU1MemGB":          {UsedMemory, "gb", 1, true},
		"cuda:2-usage":       {UsedMemory, "", 2, true},
		"gpu0":               {UsedMemory, "", 0, true},
		"vram_total_bytes":   {TotalMemory, "bytes", -1, true},
		"Elapsed (s)":        {Time, "s", -1, false},
		"seconds":            {Time, "seconds", -1, false},
		"gpu_id":             {CardIndex, "", -1, true},
		"pci.bus_id":         {CardID, "", -1, false},
	} {
		if got := Read(name); got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	for _, name := range []string{
		"memory.free [MiB]", "memory.reserved [MiB]", "utilization.memory [%]", "temperature.gpu", "temperature.memory",
		"clocks.current.memory [MHz]", "gpu0_usage", "gpu_usage", "mem_used_%", "ram_used_mb", "epoch", "step_time", "",
	} {
		if role := Read(name).Role; role != "" {
			t.Errorf("%s is taken for %s", name, role)
		}
	}
}
