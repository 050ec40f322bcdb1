package repro

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/results"
)

// snippet returns the few lines of PyTorch that run a record's case once and print its peak, as repro.py does.
func snippet(r *results.Record) string {
	c := r.Case
	lines := []string{"import torch"}
	add := func(wanted bool, more ...string) {
		if wanted {
			lines = append(lines, more...)
		}
	}
	add(c.Benchmark, "torch.backends.cudnn.benchmark = True")
	add(c.Deterministic, "torch.backends.cudnn.deterministic = True")
	add(!c.TF32, "torch.backends.cudnn.allow_tf32 = False")
	add(r.Target.CuDNN == "off", "torch.backends.cudnn.enabled = False")
	form := "dtype=" + remedy.TorchName(c.DType)
	if c.Layout == conv.ChannelsLast {
		form += ", memory_format=" + remedy.MemoryFormat(c.Layout, c.Dims)
	}
	add(true, fmt.Sprintf(`conv = torch.nn.%s.to(%s).to("cuda")`, c.Layer(), form),
		fmt.Sprintf(`x = torch.empty((%s), device="cuda", %s).normal_()`, numbers(c.InputShape()), form))
	add(c.Pass == conv.Forward, "conv.requires_grad_(False)(x)")
	add(c.Pass == conv.Train, "y = conv(x.requires_grad_())",
		"torch.autograd.grad(y, [x, *conv.parameters()], torch.randn_like(y))")
	add(c.Pass == conv.DataGrad, "y = conv.requires_grad_(False)(x.requires_grad_())",
		"torch.cuda.reset_peak_memory_stats()", "torch.autograd.grad(y, [x], y.detach())")
	add(c.Pass == conv.WeightGrad, "y = conv(x)",
		"torch.cuda.reset_peak_memory_stats()", "torch.autograd.grad(y, [*conv.parameters()], y.detach())")
	return strings.Join(append(lines, "print(torch.cuda.max_memory_allocated())"), "\n")
}
