//go:build unix

package logs

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkXLA reads 100 MB that hold nothing but XLA's lines. It fails below 50 MB for a second of CPU time.
func BenchmarkXLA(b *testing.B) {
	var alarms, module strings.Builder
	for i := range 1000 {
		alarms.WriteString(strings.NewReplacer("[100,", fmt.Sprintf("[%d,", 1+i), "eng28", fmt.Sprint("eng", i%50)).Replace(alarm))
		fmt.Fprintf(&module, "  %%add.%d = bf16[8,32,32,16]{3,2,1,0} add(%%x.%d, %%y.%d), metadata={op_name=\"add\"}\n", i, i, i)
	}
	for name, piece := range map[string]string{
		"alarms": alarms.String(), "calls": gpuModule, "other-instructions": module.String() + gpuModule,
	} {
		b.Run(name, func(b *testing.B) {
			const megabytes = 100
			for b.Loop() {
				before := cpuTime(b)
				_, err := Read(&repeater{piece: piece, left: megabytes * 1e6 / len(piece)}, "f")
				speed := megabytes / (cpuTime(b) - before).Seconds()
				if err != nil || speed < 50 {
					b.Fatalf("%.0f MB a second, %v", speed, err)
				}
				b.ReportMetric(speed, "MB/CPU-s")
			}
		})
	}
}
