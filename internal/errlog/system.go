package errlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/paste/plain"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
)

// A System is what a text says of the machine. Whatever it does not say is zero.
type System struct {
	// Torch is PyTorch's release without its build: "2.9.0".
	Torch string
	// NotCUDA is set if that is a build for ROCm or for Intel's GPUs.
	NotCUDA bool
	// CuDNN is the one that PyTorch loads: "9.10.2". It is never the system's, which PyTorch's wheels do not use.
	CuDNN string
	// GPUs are the different cards, as CUDA names them, in order.
	GPUs []string
	// TotalBytes is the memory of the first.
	TotalBytes int64
	// Async is set if the asynchronous allocator is in use.
	Async bool
}

const (
	// between is what may stand between a label and its value, in text, Markdown or JSON.
	between     = `[*"' ]*[:=]?[*"'` + "`" + ` ]*`
	torchNumber = `v?([12]\.\d{1,2}\.\d{1,2}|[12]\.\d{1,2}\b)(?:[.\w]*\+(rocm|xpu))?`
	cudnnNumber = `([789]\.\d{1,2}\.\d{1,2})`
)

// Each list has the forms that are trusted most first: collect_env's, an application's, and then a sentence's.
var (
	torchForms = patterns(`torch(?:[ _]|\.__)version_*(?: \(GPU\?\))?`+between+torchNumber,
		`(?:^|[\s\]])torch(?:==| {2,})`+torchNumber, `\b(?:py)?torch[-"': ]+`+torchNumber)
	cudnnForms = patterns(`nvidia[-_]cudnn[-_]cu1\d(?:==| +)`+cudnnNumber, `pytorch .*_cudnn`+cudnnNumber,
		`^ *- cudnn `+cudnnNumber)
	cudnnCode = regexp.MustCompile(`(?i)cudnn(?:[ _.]version(?:\(\))?)?` + between + `([89]\d{3,4})\b`)
	gpuName   = regexp.MustCompile(`\b(?:NVIDIA|Tesla|GeForce|Quadro) (?:(?:GeForce|Tesla|RTX|GTX|PRO|TITAN) )*` +
		`[A-Z]{0,2}\d{1,4}[A-Z]?(?:-\w+)*\b(?:[ -](?:Ti|SUPER|Super|D|Laptop|Ada|Generation|Blackwell|Workstation|Server|` +
		`Edition|Max-Q|PCIe|NVL|HBM3e?|SXM\d?|AC|\d+GB?|MIG)\b)*`)
	totalBytes = regexp.MustCompile(`(?i)VRAM Total` + between + `(\d{9,13})\b`)
	totalMiB   = regexp.MustCompile(`(?:Total VRAM |total_memory=|CUDA:\d+ \([^,()]+, )(\d{4,6}) ?Mi?B`)
)

func patterns(texts ...string) []*regexp.Regexp {
	return each.Map(texts, func(text string) *regexp.Regexp { return regexp.MustCompile(`(?im)` + text) })
}

// firstMatch returns the groups of the first pattern that matches, or nil.
func firstMatch(list []*regexp.Regexp, text string) []string {
	for _, pattern := range list {
		if m := pattern.FindStringSubmatch(text); m != nil {
			return m
		}
	}
	return nil
}

// readSystem reads plain lines.
func readSystem(lines string) (s System) {
	text := plain.AboutSystem(lines)
	if m := firstMatch(torchForms, text); m != nil {
		s.Torch, s.NotCUDA = m[1], m[2] != ""
	}
	if m := cudnnCode.FindStringSubmatch(text); m != nil {
		number, _ := strconv.Atoi(m[1]) // The pattern admits only a number.
		s.CuDNN = version.OfCuDNN(number)
	} else if m := firstMatch(cudnnForms, text); m != nil && !hasSeveralCuDNNs(text) {
		s.CuDNN = m[1]
	}
	const mostGPUs, longestName = 16, 64
	names := each.Keep(gpuName.FindAllString(text, mostGPUs), func(name string) bool { return len(name) <= longestName })
	s.GPUs = each.WithNew(s.GPUs, names...)
	if m := totalBytes.FindStringSubmatch(text); m != nil {
		s.TotalBytes, _ = strconv.ParseInt(m[1], 10, 64)
	} else if m := totalMiB.FindStringSubmatch(text); m != nil {
		mebibytes, _ := strconv.ParseInt(m[1], 10, 64)
		s.TotalBytes = mebibytes * units.MiB
	}
	s.Async = strings.Contains(text, " : cudaMallocAsync")
	return s
}

// hasSeveralCuDNNs reports whether wheels of different releases are installed, as for CUDA 12 and 13.
func hasSeveralCuDNNs(text string) bool {
	wheels := cudnnForms[0].FindAllStringSubmatch(text, -1)
	return slices.ContainsFunc(wheels, func(m []string) bool { return m[1] != wheels[0][1] })
}
