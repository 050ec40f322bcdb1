//go:build linux

package main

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
	"github.com/convcliff/convcliff/internal/firstplan"
	"github.com/convcliff/convcliff/internal/testenv"
)

// speedSweep is 10,000 distinct fp16 Conv3d cases for each of some depths.
func speedSweep(depths int, more ...string) []string {
	return append(strings.Fields(fmt.Sprintf(`sweep --device a100-80gb --torch 2.10 --cudnn 9.10.2 --dtype fp16 --kernel 3 --padding 1
		--in-channels 1..100 --out-channels 1..100 --size 32..%dx64x64 --force -o speed.jsonl`, 31+depths)), more...)
}

func speedCases(depths int) (cases []conv.Case) {
	for i := range int64(depths) * 10_000 {
		c := conv.New(1+i%100, 1+i/100%100, conv.Shape{32 + i/10_000, 64, 64}, conv.Shape{3})
		c.DType, c.Padding = conv.FP16, conv.Shape{1, 1, 1}
		cases = append(cases, c)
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
	loop := firstplan.Build(b, "9.10.2", "a100-80gb")
	for _, run := range []struct{ depths, jobs int }{{5, 2}, {5, 1}, {100, 2}} {
		b.Run(fmt.Sprintf("cases=%d/jobs=%d", run.depths*10_000, run.jobs), func(b *testing.B) {
			dir, cases := b.TempDir(), speedCases(run.depths)
			var ours, bare, peak float64
			for b.Loop() {
				seconds, err := strconv.ParseFloat(loop.Run(b, "time", cases)[0], 64)
				if err != nil {
					b.Fatal(err)
				}
				elapsed, mib := timeAndMemory(b, convcliffIn(dir, speedSweep(run.depths, "--jobs", strconv.Itoa(run.jobs))...))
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

// BenchmarkCommands times whole commands, the readers on two sizes of file.
func BenchmarkCommands(b *testing.B) {
	testenv.CuDNN(b, "9.20")
	dir := b.TempDir()
	lines := []string{"sweep channel-cliff --force -o cliff.jsonl --chart cliff.png"}
	for _, depths := range []int{5, 10} {
		older, newer := fmt.Sprintf("old-%d0k.jsonl", depths), fmt.Sprintf("new-%d0k.jsonl", depths)
		outputOf(b, convcliffIn(dir, speedSweep(depths, "-o", older)...))
		args := speedSweep(depths, "-o", newer)
		args[6] = "9.20"
		outputOf(b, convcliffIn(dir, args...))
		lines = append(lines, "show "+older, "show --cliffs "+older, "compare "+older+" "+newer, "plot -o chart.png "+older, "plot -o report.html "+older)
	}
	for _, line := range lines {
		b.Run(line, func(b *testing.B) {
			var total, peak float64
			for b.Loop() {
				_, _ = os.Remove(filepath.Join(dir, "chart.png")), os.Remove(filepath.Join(dir, "report.html"))
				seconds, mib := timeAndMemory(b, convcliffIn(dir, strings.Fields(line)...))
				total, peak = total+seconds, max(peak, mib)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/float64(b.N), "s")
			b.ReportMetric(peak, "MiB")
		})
	}
}
