"""scaled_dot_product_attention: the back end that the target's PyTorch would choose, and the call of its kernel.

A fused kernel never holds the matrix of scores, so the choice can change the peak a hundredfold. It goes by the
target's release, card and cuDNN. internal/model/testdata/cuda/attention.txt holds what real PyTorch chose.
"""

from __future__ import annotations

import os
from typing import Callable, NamedTuple

from convcliff import _cliffs
from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import RELEASE, Tensor, torch

from .api import aten
from .trace import Call

MATH, FLASH, EFFICIENT, CUDNN = range(4)  # As torch.nn.attention.SDPBackend numbers them.

_HALF = (torch.float16, torch.bfloat16)
_read_order: Callable[[], list[int]] = getattr(torch._C, "_get_sdp_priority_order", list)
_UNCHANGED_ORDER = _read_order()


class _Rules(NamedTuple):
    release: tuple[int, ...]
    cudnn: int  # Such as 91002.
    card: tuple[int, int]  # Its compute capability.


def _rules_of(call: Call) -> _Rules:
    trace = call.trace
    name, cudnn = _cliffs.traced_rules or ("none", 0)
    release = RELEASE if name == "none" else tuple(map(int, name.split(".")))
    shipped = 91900 if release >= (2, 11) else 91002  # For cudnn.enabled = False, which attention does not ask.
    return _Rules(release, cudnn or shipped, (trace.card.major, trace.card.minor))


def _prefers_cudnn(rules: _Rules) -> bool:
    if rules.release >= (2, 10):
        is_wanted = os.environ.get("TORCH_CUDNN_SDPA_DEPRIORITIZED") != "1"
        return is_wanted and rules.cudnn > 91500 and rules.card in ((9, 0), (10, 0), (10, 3))
    if rules.release >= (2, 9):
        # This one asks for cuDNN 9.9 at build time, and 2.9.0's default wheel was built against 9.8.
        has_old_build = rules.release == (2, 9, 0) and rules.cudnn <= 91002
        is_wanted = os.environ.get("TORCH_CUDNN_SDPA_PREFERRED") != "0"
        return is_wanted and not has_old_build and rules.card in ((9, 0), (10, 0))
    return rules.release == (2, 5, 0) and rules.card >= (9, 0)


def _inputs(call: Call) -> list[Tensor]:
    return [call["query"], call["key"], call["value"]]


def _trains(call: Call) -> bool:
    return bool(torch.is_grad_enabled() and any(x.requires_grad for x in _inputs(call)))


def _heads_agree(call: Call, rules: _Rules, takes_groups: bool) -> bool:
    query, key, value = (x.shape[1] for x in _inputs(call))
    is_grouped = call.get("enable_gqa") or (key == 1 and rules.release >= (2, 16))
    return bool(query == key == value or (takes_groups and is_grouped and key == value and query % key == 0))


def _flash_takes(call: Call, rules: _Rules) -> bool:
    query, key, value = _inputs(call)
    width = query.shape[-1]
    has_little_shared_memory = (8, 6) <= rules.card <= (8, 9) or rules.card[0] == 12
    is_too_wide_to_train = width > 192 and (width <= 224 or call["dropout_p"] > 0)
    return bool(
        torch.backends.cuda.flash_sdp_enabled()
        and rules.card >= (8, 0)
        and query.dtype in _HALF
        and call["attn_mask"] is None
        and width == value.shape[-1] <= (256 if rules.release >= (2, 2) else 128)
        and _heads_agree(call, rules, True)
        and not (call["is_causal"] and query.shape[2] != key.shape[2])
        and not (has_little_shared_memory and is_too_wide_to_train and _trains(call))
    )


def _efficient_takes(call: Call, rules: _Rules) -> bool:
    query, _, value = _inputs(call)
    alignment = 16 // query.element_size()
    return bool(
        torch.backends.cuda.mem_efficient_sdp_enabled()
        and query.dtype in ((torch.float32, *_HALF) if rules.card >= (8, 0) else (torch.float32, torch.float16))
        and _heads_agree(call, rules, rules.release >= (2, 16))
        and query.shape[-1] % alignment == 0
        and value.shape[-1] % alignment == 0
    )


def _cudnn_takes_widths(call: Call, rules: _Rules) -> bool:
    widths = call["query"].shape[-1], call["value"].shape[-1]
    is_hopper = rules.card == (9, 0) and rules.cudnn >= 91000 and rules.release >= (2, 9)
    is_blackwell = rules.card[0] == 10 and rules.cudnn >= 91100 and rules.release >= (2, 10)
    if any(width % 8 for width in widths):
        return False
    if max(widths) <= 128 or (widths == (192, 128) and (is_hopper or is_blackwell)):
        return True
    if rules.release >= (2, 16) and (is_blackwell or _trains(call)):
        return widths == (256, 256) and (is_hopper or is_blackwell)
    return is_hopper and max(widths) <= 256


def _cudnn_takes_dropout(call: Call, rules: _Rules) -> bool:
    share = call["dropout_p"]
    is_too_fine = rules.release >= (2, 12) and share * 16 % 1 != 0
    return not share or not (is_too_fine or 91100 < rules.cudnn < 91400 or call["query"].shape[2] == 1)


def _cudnn_takes(call: Call, rules: _Rules) -> bool:
    query, key, mask = call["query"], call["key"], call["attn_mask"]
    is_strict = torch.are_deterministic_algorithms_enabled()
    return bool(
        getattr(torch.backends.cuda, "cudnn_sdp_enabled", bool)()
        and rules.card >= (8, 0)
        and query.dtype in _HALF
        and not (is_strict and not torch.is_deterministic_algorithms_warn_only_enabled())
        and (mask is None or (mask.dim() in (2, 4) and not mask.requires_grad))
        and key.shape[2] > 1
        and _heads_agree(call, rules, rules.release >= (2, 7))
        and _cudnn_takes_widths(call, rules)
        and _cudnn_takes_dropout(call, rules)
    )


_FUSED = {FLASH: _flash_takes, EFFICIENT: _efficient_takes, CUDNN: _cudnn_takes}


def _first_that_takes(call: Call, rules: _Rules) -> int | None:
    order = _read_order()
    if order == _UNCHANGED_ORDER:
        order = [CUDNN, FLASH, EFFICIENT, MATH] if _prefers_cudnn(rules) else [FLASH, EFFICIENT, MATH, CUDNN]
    batch = call["query"].shape[0]
    can_fuse = all(x.dim() == 4 and x.stride(-1) == 1 and x.shape[0] == batch and x.numel() for x in _inputs(call))
    for backend in order:
        if backend == MATH and torch.backends.cuda.math_sdp_enabled():
            return backend
        if can_fuse and backend in _FUSED and _FUSED[backend](call, rules):
            return backend
    return None


def choose(call: Call, _: Function) -> int:
    """Is torch._fused_sdp_choice."""
    rules = _rules_of(call)
    backend = _first_that_takes(call, rules)
    if backend is None:
        raise RuntimeError("No available kernel. Aborting execution.")
    oldest, newest = _Rules((2, 1), 80902, rules.card), _Rules((99,), 999999, rules.card)
    if _first_that_takes(call, oldest) != _first_that_takes(call, newest):
        call.trace.note_rules_used()
    return backend


def _additive(mask: Tensor | None, query: Tensor) -> Tensor | None:
    if mask is None or mask.dtype != torch.bool:
        return mask
    return torch.where(mask, query.new_zeros(()), float("-inf"))


def _flash(call: Call) -> Tensor:
    width = call["query"].shape[-1]
    inputs = [aten.constant_pad_nd(x, [0, -width % 8]) if width % 8 else x for x in _inputs(call)]
    output = aten._scaled_dot_product_flash_attention(*inputs, call["dropout_p"], call["is_causal"])[0]
    return output[..., :width] if width % 8 else output


def _efficient(call: Call) -> Tensor:
    query, mask = call["query"], _additive(call["attn_mask"], call["query"])
    if mask is not None:
        length = mask.shape[-1]
        if length % 8:
            mask = aten.constant_pad_nd(mask, [0, -length % 8])[..., :length]
        mask = mask.expand(*query.shape[:3], call["key"].shape[2])
    options = _trains(call), call["dropout_p"], call["is_causal"]
    return aten._scaled_dot_product_efficient_attention(*_inputs(call), mask, *options)[0]


def _cudnn(call: Call) -> Tensor:
    if RELEASE < (2, 5):  # The tracing PyTorch has no such operator, and this one allocates nearly the same.
        return _efficient(call)
    mask, options = _additive(call["attn_mask"], call["query"]), (_trains(call), call["dropout_p"], call["is_causal"])
    return aten._scaled_dot_product_cudnn_attention(*_inputs(call), mask, *options)[0]


def attend(call: Call, usual: Function) -> Tensor:
    """Is scaled_dot_product_attention."""
    backend = choose(call, usual)
    if backend == MATH:
        return usual()
    if RELEASE < (2, 1):
        call.trace.unseen("scaled_dot_product_attention", "approximate", "traced unfused, which needs more memory")
        return usual()
    return {FLASH: _flash, EFFICIENT: _efficient, CUDNN: _cudnn}[backend](call)
