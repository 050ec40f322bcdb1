package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
)

// keyHelp gives each key's line of help. The word in backquotes is its placeholder.
var keyHelp = map[string]string{
	"batch":          "`N` samples in the batch (default 1)",
	"in_channels":    "`N` input channels",
	"out_channels":   "`N` output channels",
	"groups":         "`N` groups (default 1)",
	"dims":           "`N` spatial dimensions, 1 to 3 (default: as many as --size has, else 3)",
	"size":           "the input's spatial `SHAPE`: 370x370x250, or one number for all dimensions",
	"kernel":         "the kernel's `SHAPE`",
	"stride":         "the stride, a `SHAPE` (default 1)",
	"padding":        "the padding: a `SHAPE`, same or valid (default 0)",
	"dilation":       "the dilation, a `SHAPE` (default 1)",
	"output_padding": "a transposed layer's output padding, a `SHAPE` (default 0)",
	"padding_mode":   "the padding's `MODE`: zeros, reflect, replicate or circular (default zeros)",
	"dtype":          "the element `TYPE`: fp16, bf16, fp32 or fp64 (default fp32)",
	"layout":         "the memory `LAYOUT`: contiguous or channels_last (default contiguous)",
	"pass":           "the `PASS`: fwd, dgrad, wgrad or train (default fwd)",
	"bias":           "the layer has a bias (default true; --bias=false)",
	"tf32":           "fp32 may use tensor cores (default true; --tf32=false)",
	"transposed":     "a transposed convolution",
	"deterministic":  "as torch.backends.cudnn.deterministic",
	"benchmark":      "as torch.backends.cudnn.benchmark",
	"device": "the `GPU`: a profile from 'convcliff devices', a profile's file, or cuda:N (default: " +
		"cuda:0 if there is one, else a100-80gb)",
	"torch": "the PyTorch `RELEASE` whose rules apply, or none for bare cuDNN (default: the active Python's, " +
		"else the newest)",
	"cudnn": "a cuDNN `VERSION`, latest, a prefix or a library; none to ask no cuDNN; off to disable it (default: " +
		"that PyTorch's)",
	"memory":          "the GPU's capacity, a `SIZE` such as 24GiB (default: the device's)",
	"workspace_limit": "the largest cuDNN workspace allowed, a `SIZE`",
	"allocator":       "the allocator's `SETTINGS`, as in PYTORCH_CUDA_ALLOC_CONF, or none",
	"python": "the `PYTHON` whose PyTorch and cuDNN are the defaults, or none; repeat it to compare (default: " +
		"the active one)",
	"runner": "the `RUNNER` of measured cases: cudnn, or torch for your own PyTorch, which on a profile rehearses " +
		"(default cudnn)",
	"api": "the cuDNN `API` to measure: backend, or legacy to time the classic algorithms (default: " +
		"that PyTorch's)",
}

// onlyIn names the commands that have a key's flag, where not all do. The others get --python from addEngineFlags.
var onlyIn = map[string][]string{"python": {"sweep"}, "runner": {"sweep", "model"}, "api": {"sweep"}}

var switchKeys = []string{"bias", "tf32", "transposed", "deterministic", "benchmark"}

// keyChoices returns what the shell may complete a key's flag with.
func keyChoices(key string) []string {
	switch key {
	case "device":
		return append(each.Map(devices.All(), func(p devices.Profile) string { return p.Name }), targets.FirstGPU)
	case "torch":
		return append(torch.Versions(nil), torch.None)
	}
	return strings.Fields(map[string]string{
		"runner": "cudnn torch", "api": "backend legacy", "dtype": "fp16 bf16 fp32 fp64",
		"layout": "contiguous channels_last", "pass": "fwd dgrad wgrad train",
		"padding_mode": "zeros reflect replicate circular",
	}[key])
}

// A keyFlag is the flag of one key. Each use of it adds a text to that key.
type keyFlag struct {
	keys intake.Keys
	key  string
}

func (f keyFlag) GetSlice() []string { return f.keys[f.key] }
func (f keyFlag) String() string     { return strings.Join(f.GetSlice(), ",") }
func (f keyFlag) Type() string {
	return phrase.Either(slices.Contains(switchKeys, f.key), "bool", "string")
}

func (f keyFlag) Set(text string) error {
	f.keys[f.key] = append(f.keys[f.key], text)
	return nil
}

// valuesOf returns a flag's value for each time that it must be given to ask for the same.
func valuesOf(flag *pflag.Flag) []string {
	if list, isList := flag.Value.(interface{ GetSlice() []string }); isList {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// addKeyFlags gives a command a flag for each key in the lists: conv.Keys(), engine.SpecKeys() or parts of them.
func addKeyFlags(cmd *cobra.Command, lists ...[]string) intake.Keys {
	keys := intake.Keys{}
	cmd.Flags().SortFlags = false
	for _, key := range slices.Concat(lists...) {
		if onlyIn[key] != nil && !slices.Contains(onlyIn[key], cmd.Name()) {
			continue
		}
		flag := cmd.Flags().VarPF(keyFlag{keys, key}, key, "", keyHelp[key])
		if flag.Value.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		complete(cmd, flag.Name, keyChoices(key)...)
	}
	return keys
}

// complete tells the shell a flag's choices.
func complete(cmd *cobra.Command, flag string, choices ...string) {
	if len(choices) > 0 {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag,
			cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
}

// nameFlag respells an error about a key of a case or a target as one about its flag.
func nameFlag(err error) error {
	switch e := err.(type) { //nolint:errorlint // A wrapped one already says where it is from.
	case *conv.Error:
		return usererr.Errorf("%s: %s", cmdline.Flag(e.Key), e.Problem)
	case *targets.Error:
		return &targets.Error{Key: cmdline.Flag(e.Key), Err: e.Err}
	}
	return err
}

// addEngineFlags gives a command the flags that every user of an engine has.
// They are checked before the command runs, and the engine then logs to standard error.
func addEngineFlags(cmd *cobra.Command) *engine.Options {
	var o engine.Options
	if cmd.Flags().Lookup("python") == nil {
		cmd.Flags().StringVar(&o.Python, "python", "",
			"the `PYTHON` whose PyTorch and cuDNN are the defaults, or none (default: the active one)")
	}
	cmd.Flags().BoolVar(&o.Install, "install", false, "fetch the cuDNN that the target needs, if it is not installed")
	cmd.Flags().IntVarP(&o.Jobs, "jobs", "j", 0, "`N` workers plan, or trace a model's remedies, at once (default: one for each core, up to 8)")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 2*time.Minute,
		"how long planning one case, or one call on a GPU, may take")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case o.Jobs < 0 || o.Jobs > 1024 || o.Jobs == 0 && cmd.Flags().Changed("jobs"):
			return usererr.Errorf("--jobs: must be from 1 to 1024, not %d", o.Jobs)
		case o.Timeout <= 0:
			return usererr.Errorf("--timeout: must be above 0, not %v", o.Timeout)
		}
		o.Log = cmd.ErrOrStderr()
		return nil
	}
	return &o
}
