//go:build linux && cgo

package cudnn

import (
	"bufio"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/version"
)

// These two reasons are about the machine. docs/evidence.md tells of both.
const (
	lostReason = "Failed to init host reserved space at: true"
	// cuDNN 9.20 drops two engines from the end of an H100's fallback lists.
	gpcReason = "No GPC available at: cga_count == N"
)

var (
	configLine = regexp.MustCompile(`engineConfig: .*"engineId":(\d+)`)
	reasonLine = regexp.MustCompile(`(CUDNN_STATUS_\w+); Reason: (.*)`)
	numbers    = regexp.MustCompile(`\b(0x[0-9a-f]+|\d+)\b`)
)

// readReasons returns the first reason that a log gives for each configuration that the heuristic
// dropped, with its numbers as N, and an engine that was dropped for it.
func readReasons(log *bufio.Reader) map[string]string {
	reasons, engine := map[string]string{}, ""
	for {
		line, err := log.ReadString('\n')
		if err != nil {
			return reasons
		}
		if strings.Contains(line, "engineConfig: ") {
			engine = configLine.FindStringSubmatch(line)[1]
		} else if engine != "" && strings.Contains(line, "Reason: ") {
			m := reasonLine.FindStringSubmatch(line)
			reason := numbers.ReplaceAllString(strings.TrimSpace(m[2]), "N")
			if !strings.HasPrefix(m[1], "CUDNN_STATUS_NOT_SUPPORTED") && m[1] != "CUDNN_STATUS_BAD_PARAM" {
				reason = m[1] + ": " + reason
			}
			reasons[reason], engine = engine, ""
		}
	}
}

// Twice, engines were missing from our rankings for want of a GPU, and only real cards showed it.
// So each reason for which cuDNN drops a configuration must have been read, and found to be about the problem.
func TestConfigurationsAreDroppedOnlyForKnownReasons(t *testing.T) {
	text, err := os.ReadFile("testdata/reasons.txt")
	if err != nil {
		t.Fatal(err)
	}
	known := strings.Split(string(text), "\n")
	for _, release := range []string{"9.10.2", "9.12", "9.17", "9.20", "9.24", "9.28"} {
		blackwell := "b200"
		if release == "9.10.2" {
			blackwell = "rtx-5090" // It cannot plan for a B200.
		}
		for _, card := range []string{"a100-80gb", "h100-80gb", blackwell} {
			t.Run(release+"_"+card, func(t *testing.T) {
				if os.Getenv("CONVCLIFF_TEST_CUDNN") == "" {
					t.Setenv("CUDNN_LOGLEVEL_DBG", "3")
					t.Setenv("CUDNN_LOGDEST_DBG", filepath.Join(t.TempDir(), "cudnn.log"))
				}
				if path := inOwnProcess(t, release); path != "" {
					checkReasons(t, describe(t, loadForPlanning(t, path, true), card), release, known)
				}
			})
		}
	}
}

func checkReasons(t *testing.T, d *Device, release string, known []string) {
	file, err := os.Open(os.Getenv("CUDNN_LOGDEST_DBG"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log, unknown, lost, heard := bufio.NewReader(file), map[string]string{}, 0, 0
	for _, p := range problems() {
		for _, mode := range d.modes() {
			s := &scope{api: d.own.api}
			s.allConfigs(d.heuristic(s, d.graph(s, &p), mode))
			s.close()
			for reason, engine := range readReasons(log) {
				heard++
				switch {
				case reason == lostReason && d.losesPlans(&p):
					lost++ // Ranking yields these.
				case reason == gpcReason && release == "9.20" && mode == heuristicFallback:
				case !slices.Contains(known, reason):
					unknown[reason] = fmt.Sprintf("engine %s, %+v", engine, p)
				}
			}
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(unknown)) {
		t.Errorf("if this is about the problem, and not the machine, add it to testdata/reasons.txt (%s):\n%s",
			unknown[reason], reason)
	}
	if heard == 0 || (lost > 0) != version.LosesPlans(release) {
		t.Errorf("the log gave %d reasons, and %d problems lost a plan", heard, lost)
	}
}
