package logs

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/results"
)

func TestXLAFailures(t *testing.T) {
	const (
		heading = "XlaRuntimeError: UNKNOWN: Failed to determine best cudnn convolution algorithm for:\n"
		call    = `(f32[1,4,8,8]{3,2,1,0}, u8[0]{0}) custom-call(f32[1,4,8,8]{3,2,1,0}, f32[4,4,1,1]{3,2,1,0}), ` +
			`window={size=1x1}, dim_labels=bf01_oi01->bf01, custom_call_target="__cudnn$convForward"`
		allFailed = heading + "%c = " + call + "\n\nOriginal error: INTERNAL: All algorithms tried for " + call + " failed.\n" +
			"  Profiling failure on cuDNN engine eng20{k3=0,k2=6}: UNKNOWN: CUDNN_STATUS_EXECUTION_FAILED\n" +
			"in external/xla/xla/stream_executor/cuda/cuda_dnn.cc(4469): 'status'\n" +
			"  Profiling failure on cuDNN engine eng0{}: UNKNOWN: <unknown cudnn status: 5003>\n"
	)
	asJSON, _ := json.Marshal(allFailed)
	plans := []string{results.XLAAllFailed, "eng20{k2=6,k3=0}", "eng0{}"}
	for text, want := range map[string][]string{
		heading + call: {results.XLANoAlgorithm},
		heading + call + "\n\nOriginal error: RESOURCE_EXHAUSTED: Out of memory while": {results.XLAOutOfMemory},
		"Autotuning failed for HLO: %c = " + call + " with error: NOT_FOUND":           {results.XLANoAlgorithm},
		allFailed:                  plans,
		"step 1 " + string(asJSON): plans,
		allFailed + "Trying algorithm eng1{} for conv " + call:       plans,
		"Autotuning failed for HLO: %f = f32[8] fusion(%a)\n" + call: {""},
	} {
		log, err := Read(strings.NewReader(text+"\n"+alarm), "f")
		if err != nil {
			t.Fatal(err)
		}
		c := log.Convolutions[0]
		if got := append([]string{c.Failure}, c.FailedPlans...); !slices.Equal(got, want) || log.Convolutions[1].Failure != "" {
			t.Errorf("%s\ngives %q, and then %q", text, got, log.Convolutions[1].Failure)
		}
	}
}
