"""Runs PyTorch code as if on a GPU, and reports what it would allocate there.

Tensors that the code puts on "cuda" really live on PyTorch's `meta` device, which has shapes and no
memory. A call passes through three layers, from the top:

- `devices` makes those tensors look like CUDA's, and `cuda` does the same for `torch.cuda`;
- `kernels`, above autograd, takes the turns that PyTorch takes only for CUDA (`autocast`, `composites`);
- `dispatch`, below autograd, gives each operator its outputs and records them.

One `trace.Trace` holds all the state. The tracer counts no memory: it sends events to convcliff, which replays them.
"""
