package cli

import (
	"os"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/convcliff/convcliff/internal/testkit/gputest"
	"github.com/convcliff/convcliff/internal/testkit/torchtest"
)

// TestMeasuringScripts runs testdata/measure, each script on a fake machine of its
// own. $GPU_CUDNN is its cuDNN, $GPU_PYTHON an imitation of PyTorch 1.13, and `gpu KEY VALUE`
// steers it. After `cudatorch`, $CUDA_PYTHON has real PyTorch 2.10.
func TestMeasuringScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/measure",
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			m := gputest.Build(t)
			env.Values["machine"], env.Values["T"] = m, t
			cudnn := m.CuDNN(t, "9.10.2")
			env.Vars = append(env.Vars, "LD_LIBRARY_PATH="+m.Dir, "CONVCLIFF_CUDNN="+cudnn, "GPU_CUDNN="+cudnn, "GPU_PYTHON="+m.Python(t),
				"CONVCLIFF_CACHE="+env.WorkDir+"/cache", "CONVCLIFF_PYTHON=none", "CI="+os.Getenv("CI"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": statusCommand,
			"cudatorch": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("CUDA_PYTHON", torchtest.OnA100(ts.Value("T").(testing.TB)))
			},
			"until-exists": func(ts *testscript.TestScript, _ bool, args []string) {
				for waited := 0; ; waited++ {
					if _, err := os.Stat(ts.MkAbs(args[0])); err == nil || waited == 6000 {
						ts.Check(err)
						return
					}
					time.Sleep(10 * time.Millisecond)
				}
			},
			"gpu": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Value("machine").(*gputest.Machine).Set(ts.Value("T").(testing.TB), args[0], args[1])
			},
		},
	})
}
