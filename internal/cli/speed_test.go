//go:build linux

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/testkit/firstplan"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// bigSweep is 10,000 distinct fp16 Conv3d cases for each of some depths.
func bigSweep(depths int, cudnn, file string) []string {
	return strings.Fields(fmt.Sprintf(`sweep --device a100-80gb --torch 2.10 --cudnn %s --dtype fp16 --kernel 3 --padding 1
		--in-channels 1..100 --out-channels 1..100 --size 32..%dx64x64 -o %s`, cudnn, 31+depths, file))
}

// On this grid, PyTorch 2.10's errata pass over the first plan of some cases.
const gridSweep = `sweep --device a100-80gb --torch 2.10 --dtype fp16 --kernel 3 --padding 1
	--in-channels 8..256:8 --out-channels 8..256:8 --size 16..64 --force -o speed.jsonl --jobs `

func gridCases() (cases []conv.Case) {
	for size := int64(16); size <= 64; size++ {
		for i := range int64(32 * 32) {
			c := conv.New(8+i%32*8, 8+i/32*8, conv.Shape{size, size, size}, conv.Shape{3})
			c.DType, c.Padding = conv.FP16, conv.Shape{1, 1, 1}
			cases = append(cases, c)
		}
	}
	return cases
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// timeAndMemory runs a command, and returns its seconds and its own peak in MiB, without its workers'.
func timeAndMemory(b *testing.B, cmd *exec.Cmd) (seconds, mib float64) {
	b.Helper()
	start := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			if err != nil {
				b.Fatal(cmd, err)
			}
			return time.Since(start).Seconds(), mib
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if m := highWater.FindSubmatch(status); m != nil {
				kib, _ := strconv.ParseFloat(string(m[1]), 64)
				mib = kib / 1024
			}
		}
	}
}

// BenchmarkSweep runs the whole command and the bare C loop in turn, on the same cases.
func BenchmarkSweep(b *testing.B) {
	for _, run := range [][2]string{{"9.20", "2"}, {"9.20", "1"}, {"9.10.2", "2"}, {"9.10.2", "1"}} {
		cudnn, jobs := run[0], run[1]
		b.Run("cudnn="+cudnn+"/jobs="+jobs, func(b *testing.B) {
			loop := firstplan.Build(b, cudnn, "a100-80gb")
			dir, cases := b.TempDir(), gridCases()
			var ours, bare, peak float64
			for b.Loop() {
				seconds, err := strconv.ParseFloat(loop.Run(b, "time", cases)[0], 64)
				if err != nil {
					b.Fatal(err)
				}
				elapsed, mib := timeAndMemory(b, convcliffIn(dir, strings.Fields(gridSweep+jobs+" --cudnn "+cudnn)...))
				bare, ours, peak = bare+seconds, ours+elapsed, max(peak, mib)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(cases)*b.N)/ours, "cases/s")
			b.ReportMetric(float64(len(cases)*b.N)/bare, "C-cases/s")
			b.ReportMetric(bare/ours, "of-C")
			b.ReportMetric(peak, "MiB")
		})
	}
}

// BenchmarkCommands times whole commands, the readers on 100,000 records and on a million. It needs 3 GB of disk.
func BenchmarkCommands(b *testing.B) {
	testenv.CuDNN(b, "9.20")
	dir := b.TempDir()
	lines := []string{"sweep channel-cliff --force -o cliff.jsonl --chart cliff.png"}
	for _, depths := range []int{10, 100} {
		older, newer := fmt.Sprintf("old-%d0k.jsonl", depths), fmt.Sprintf("new-%d0k.jsonl", depths)
		seconds, mib := timeAndMemory(b, convcliffIn(dir, bigSweep(depths, "9.10.2", older)...))
		b.Logf("sweeping %s took %.0f s and %.0f MiB", older, seconds, mib)
		outputOf(b, convcliffIn(dir, bigSweep(depths, "9.20", newer)...))
		lines = append(lines, "show --cliffs "+older, "compare "+older+" "+newer)
	}
	lines = append(lines, "show old-100k.jsonl", "plot -o chart.png old-100k.jsonl", "plot -o report.html old-100k.jsonl")
	for _, line := range lines {
		b.Run(line, func(b *testing.B) {
			var total, cpu, peak float64
			for b.Loop() {
				_, _ = os.Remove(filepath.Join(dir, "chart.png")), os.Remove(filepath.Join(dir, "report.html"))
				cmd := convcliffIn(dir, strings.Fields(line)...)
				seconds, mib := timeAndMemory(b, cmd)
				cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
				total, peak = total+seconds, max(peak, mib)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/float64(b.N), "s")
			b.ReportMetric(cpu/float64(b.N), "CPU-s")
			b.ReportMetric(peak, "MiB")
		})
	}
}
