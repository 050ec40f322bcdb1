"""CUDA's automatic mixed precision, which PyTorch does not apply to meta tensors.

The running release says which operators take part. The table says what happens to each.
"""

from __future__ import annotations

import functools
from typing import Any

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import RELEASE, Tensor, map_tensors, tensors, torch

from .api import Facts, Operator, arguments, aten, overloads, short_name
from .trace import Trace

_NAMES_BY_POLICY = {
    "lower": """
        _convolution _scaled_dot_product_flash_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell addbmm addmm addmv
        addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d
        convolution cudnn_convolution cudnn_convolution_transpose einsum gru_cell linalg_multi_dot linalg_vecdot linear
        lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention""",
    "fp32": """
        _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d _upsample_nearest_exact2d
        _upsample_nearest_exact3d acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss
        cosine_similarity dist erfinv exp expm1 frobenius_norm group_norm hinge_embedding_loss huber_loss kl_div
        l1_loss layer_norm log log10 log1p log2 logsumexp margin_ranking_loss mse_loss multi_margin_loss
        multilabel_margin_loss native_layer_norm nll_loss nll_loss2d nuclear_norm pdist poisson_nll_loss pow
        reciprocal renorm rms_norm rsqrt sinh smooth_l1_loss soft_margin_loss softplus tan triplet_margin_loss
        upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d
        upsample_nearest3d upsample_trilinear3d""",
    "fp32 result": "cumprod cumsum linalg_matrix_norm linalg_vector_norm log_softmax norm prod softmax sum",
    "widest": "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot",
    "refused": "binary_cross_entropy",
}


def _policies() -> dict[Facts, str]:
    known = {name: policy for policy, names in _NAMES_BY_POLICY.items() for name in names.split()}
    listed = torch._C._dispatch_get_registrations_for_dispatch_key("") if RELEASE >= (2, 0) else []
    names = {
        full[len("aten::") :].partition(".")[0]
        for full in listed
        if full.startswith("aten::") and torch._C._dispatch_has_kernel_for_dispatch_key(full, "AutocastCUDA")
    }
    operators = [Facts.of(operator) for name in names | set(known) for operator in overloads(name)]
    return {facts: known.get(facts.short_name, "unknown") for facts in operators if facts.has_kernel("AutocastCUDA")}


POLICIES = _policies()

_KIND_OF_CAST = {"parameters": "weight_casts", "padded_copies": "padded_copies"}


def applies(trace: Trace, facts: Facts) -> bool:
    return trace.thread.autocast and facts in POLICIES


def lower_dtype() -> Any:
    return torch.get_autocast_dtype("cuda") if hasattr(torch, "get_autocast_dtype") else torch.get_autocast_gpu_dtype()


def _is_eligible(tensor: Tensor) -> bool:
    return bool(tensor.is_meta and tensor.is_floating_point() and tensor.dtype != torch.float64)


def _to(trace: Trace, dtype: Any, tensor: Tensor) -> Tensor:
    if not _is_eligible(tensor) or tensor.dtype == dtype:
        return tensor
    is_weight = tensor.dtype == torch.float32 and tensor.requires_grad and tensor.is_leaf and not tensor._is_view()
    cached = is_weight and dtype == lower_dtype() and torch.is_autocast_cache_enabled()  # Once in a block.
    if cached and id(tensor) in trace.weight_casts:
        return trace.weight_casts[id(tensor)][1]
    source = trace.storages.find(tensor)
    with trace.making(_KIND_OF_CAST.get(source.kind if source else "", "")):
        copy = tensor.to(dtype)
    if cached:
        trace.weight_casts[id(tensor)] = tensor, copy
    return copy


def cast(trace: Trace, operator: Operator, args: Any, kwargs: dict[str, Any]) -> tuple[Operator, Any, dict[str, Any]]:
    """Returns the call that autocast makes of a call."""
    policy = POLICIES[Facts.of(operator)]
    if policy == "refused":
        raise RuntimeError("binary_cross_entropy and BCELoss are unsafe to autocast; use the forms with logits")
    if policy == "unknown":
        trace.unseen(short_name(operator), "approximate", "this release autocasts it, and the trace does not")
        return operator, args, kwargs
    if policy == "fp32 result":
        call = arguments(operator, args, kwargs)
        if not _is_eligible(args[0]) or call.get("dtype") is not None:
            return operator, args, kwargs
        if "dtype" not in call:
            operator = aten.norm.ScalarOpt_dim_dtype if "dim" in call else aten.norm.ScalarOpt_dtype
        call["dtype"] = torch.float32
        named = {a.name: call.pop(a.name) for a in operator._schema.arguments if a.kwarg_only}
        return operator, tuple(call.values()), named
    dtype = torch.float32 if policy == "fp32" else lower_dtype()
    if policy == "widest" and any(_is_eligible(t) and t.dtype == torch.float32 for t in tensors((args, kwargs))):
        dtype = torch.float32
    convert = functools.partial(_to, trace, dtype)
    last_first = map_tensors(convert, args[::-1])  # PyTorch's order: bias, weight, input.
    return operator, last_first[::-1], map_tensors(convert, kwargs)


def _set_enabled(trace: Trace, original: Function, *args: Any) -> None:
    original(*args)
    trace.thread.autocast = torch.is_autocast_enabled()


def _clear_cache(trace: Trace, original: Function) -> None:
    trace.weight_casts.clear()
    original()


def install(trace: Trace) -> None:
    trace.patch(torch, "set_autocast_enabled", _set_enabled)
    trace.patch(torch, "clear_autocast_cache", _clear_cache)
