// Package watch runs a program, and records the GPUs' memory while it does.
//
// [Run] chooses the cards with package nvml, and starts a sampler of package timeline, which writes the file. It
// passes signals on to the program, and prints the sampler's summary when the program ends.
package watch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/convcliff/convcliff/internal/host/nvml"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Options say what to run and what to record.
type Options struct {
	Command []string
	// Output is the timeline's file, or "" for only a summary.
	Output    string
	Overwrite bool
	// Label names the run in the file. "" is the command line.
	Label    string
	Interval time.Duration
	// GPUs are NVML's indices, or UUIDs. With none, they follow CUDA_VISIBLE_DEVICES.
	GPUs []string

	// The program gets these three as they are. Warnings and the summary also go to Stderr.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs the program to its end, writes the summary, and returns the exit
// status as a shell would. An error with status 0 means that the program was
// not started, or that it succeeded and its timeline could not be written.
// Nothing that goes wrong with watching stops the program.
func Run(o Options) (status int, err error) {
	if err := o.check(); err != nil {
		return 0, err
	}
	warn := func(text string) { fmt.Fprintln(o.Stderr, "warning:", phrase.Printable(text)) }
	lib, err := nvml.Open()
	var all []*nvml.Device
	if err == nil {
		defer func() { _ = lib.Close() }() // The readings are in hand by then.
		all, err = lib.Devices()
	}
	if err != nil {
		return 0, fmt.Errorf("watch reads a real GPU's memory, and %w\nWithout a GPU, "+
			"`convcliff model` predicts a script's peak, and `convcliff sweep` plans layers", err)
	}
	gpus, err := choose(lib, all, o.GPUs, warn)
	if err != nil {
		return 0, err
	}

	var emit func(timeline.Sample) error
	finish := func() error { return nil }
	replacement, isWhole := output.Replacement{Path: o.Output}, false
	if o.Output != "" {
		if o.Overwrite {
			replacement = output.Replace(o.Output)
		}
		if err := replacement.Start(); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, replacement.End(isWhole)) }()
		file, err := timeline.Create(replacement.Path, o.Overwrite)
		if err != nil {
			return 0, err
		}
		emit, finish = file.Write, file.Close
	}
	sampler, err := timeline.Start(cmp.Or(o.Label, label(o.Command)), o.Interval, gpus, emit)
	if err != nil {
		return 0, errors.Join(err, finish())
	}
	cmd := exec.Command(o.Command[0], o.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = o.Stdin, o.Stdout, o.Stderr
	signals := catchSignals()
	defer signals.release()
	status, runErr := signals.run(cmd)
	summaries, missed := sampler.Stop()
	writeErr := finish()
	if runErr != nil {
		if info, err := os.Lstat(replacement.Path); err == nil && info.Mode().IsRegular() {
			_ = os.Remove(replacement.Path) // It is ours, and holds nothing of use.
		}
		return 0, usererr.Errorf("cannot run %s: %w", o.Command[0], runErr)
	}
	isWhole = writeErr == nil
	for _, s := range summaries {
		fmt.Fprintln(o.Stderr, report(s))
	}
	if writeErr != nil {
		return status, fmt.Errorf("the timeline is not whole: %w", writeErr)
	} else if missed != nil {
		warn("the timeline has gaps: " + missed.Error())
	}
	return status, nil
}

func (o Options) check() error {
	switch {
	case len(o.Command) == 0:
		return usererr.Errorf("name a program to run: convcliff watch -o run.jsonl -- python train.py")
	case o.Interval < time.Millisecond:
		return usererr.Errorf("--interval is %v, and must be 1ms or more", o.Interval)
	case o.Output == "-":
		return usererr.Errorf("-o needs a file, since standard output is the program's")
	case slices.Contains([]string{".png", ".svg", ".html"}, strings.ToLower(filepath.Ext(o.Output))):
		return usererr.Errorf("-o takes a .jsonl or .csv file; then `convcliff plot FILE -o %s` draws it", o.Output)
	}
	_, err := exec.LookPath(o.Command[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return usererr.Errorf("cannot run %s: no such program", o.Command[0])
	} else if err != nil {
		return usererr.Errorf("cannot run %s: %w", o.Command[0], errors.Unwrap(err))
	}
	return nil
}

// label names a run by its program and its script or module. Any other word may be a secret.
func label(command []string) string {
	name := filepath.Base(command[0])
	for i, word := range command[1:] {
		isScript := slices.Contains([]string{".py", ".sh"}, filepath.Ext(word)) && !strings.Contains(word, "=")
		if isScript || command[i] == "-m" && strings.HasPrefix(name, "python") {
			return phrase.Clip(name + " " + filepath.Base(word))
		} else if strings.HasPrefix(word, "-") && word != "-m" && word != "-u" {
			break
		}
	}
	return phrase.Clip(name)
}

func report(s timeline.Summary) string {
	floor := s.FloorText()
	if s.Floor != timeline.TooShort {
		floor = units.Bytes(s.FloorBytes) + ", " + floor
	}
	return fmt.Sprintf("GPU %d, %s\n  peak   %s of %s, "+
		"at %s (%s before the start)\n  floor  %s\n  from   %d readings in %s, at most %s apart",
		s.GPU, phrase.Printable(s.Name), units.Bytes(s.Peak.UsedBytes), units.Bytes(s.TotalBytes),
		timeline.Span(s.Peak.TimeMS), units.Bytes(s.First.UsedBytes),
		floor, s.Readings, timeline.Span(s.Last.TimeMS), timeline.Span(s.LongestGapMS))
}
