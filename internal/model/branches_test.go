package model_test

import (
	"encoding/json"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestRemediesTracedAtOnceEqualThoseTracedInTurn(t *testing.T) {
	t.Parallel()
	name, err := trace.ParseName("torchvision.models:resnet18")
	if err != nil {
		t.Fatal(err)
	}
	request := trace.Request{Inputs: inputs(t, "2048x3x224x224"), Train: true}
	examine := func(jobs int) string {
		e := engine.New(engine.Options{Python: testenv.Python(t, "2.10"), Jobs: jobs})
		defer e.Close()
		runner, err := model.Open(t.Context(), e, planned(t, "rtx-3090"), trace.Subject{Model: name}, "")
		if err != nil {
			t.Fatal(err)
		}
		defer runner.Close()
		matched, err := advice.Examine(t.Context(), runner, request, intake.Request{}, nil)
		if err != nil || len(matched.Remedies) < 4 || matched.Cure == nil {
			t.Fatalf("with %d jobs: %+v, %v", jobs, matched, err)
		}
		text, err := json.Marshal(matched)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if inTurn, atOnce := examine(1), examine(4); inTurn != atOnce {
		t.Errorf("in turn:\n%s\nat once:\n%s", inTurn, atOnce)
	}
}
