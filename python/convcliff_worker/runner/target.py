"""Runs a model that was named on the command line: one pass of inference, or steps of an ordinary training loop."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from typing import Any

from convcliff_worker.common.pytorch import DTYPES

from . import loading
from .changes import Changes
from .errors import BadRequest
from .pytorch import CUDA, Tensor, map_tensors, tensors, torch
from .run import Run

_Module: Any = torch.nn.Module
_OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": torch.optim.SGD,
    "momentum": functools.partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": torch.optim.RMSprop,
}


class Function(_Module):
    """A function of the inputs, as a module."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


class Method(Function):
    """A method of a module, as a module. The inner modules keep their names."""

    def __init__(self, method: Any) -> None:
        super().__init__(method)
        self.owner = method.__self__

    def named_modules(self, *args: Any, **kwargs: Any) -> Any:
        yield kwargs.get("prefix", ""), self
        yield from self.owner.named_modules(*args, **kwargs)


def _is_entry_point(value: Any) -> bool:
    """Says whether a value is a module's method that takes inputs, such as a VAE's decode."""
    return inspect.ismethod(value) and isinstance(value.__self__, _Module) and bool(loading.required_arguments(value))


def _build(source: str, expression: str) -> Any:
    value = loading.evaluate(source, expression)
    if _is_entry_point(value):
        return Method(value)
    if not isinstance(value, _Module) and callable(value):
        needed = loading.required_arguments(value)
        if not needed:
            value = value()
        elif inspect.isclass(value) or not _takes_tensors(value):
            example = f"{source}:{expression}({', '.join(name + '=...' for name in needed)})"
            raise BadRequest(f"{expression} needs arguments; give them as in '{example}'")
        else:
            value = Function(value)
    if not isinstance(value, _Module):
        raise BadRequest(f"{source}:{expression} is not a torch.nn.Module: it gives {type(value).__name__}")
    return value


def _takes_tensors(function: Any) -> bool:
    """Tells a function of the inputs from one that makes a model."""
    first = next(iter(inspect.signature(function).parameters.values()))
    return "Tensor" in str(first.annotation) or first.name in ("x", "input", "inputs", "image", "images", "tensor")


def _make_tensor(described: dict[str, Any], default: Any) -> Tensor:
    name = described.get("dtype") or ""
    dtype = DTYPES.get(name) or (getattr(torch, name) if name else default)
    return torch.empty(described["shape"], dtype=dtype, device=CUDA)


def _plain_output(output: Any) -> Any:
    if dataclasses.is_dataclass(output) and not isinstance(output, (dict, type)):
        return {field.name: getattr(output, field.name) for field in dataclasses.fields(output)}
    return output


def _target_for(run: Run, output: Any, dtype: Any) -> Any:
    """Makes a target for each output that has a gradient. The replay moves them back to where the inputs are made."""
    output = _plain_output(output)
    with run.making("target"):
        return map_tensors(lambda y: torch.empty(y.shape if y.requires_grad else [0], dtype=dtype, device=CUDA), output)


def _mse(run: Run, output: Any, target: Any) -> Tensor:
    pairs = zip(tensors(_plain_output(output)), tensors(target))
    with run.sites.inside(None, "(loss)"):
        losses = [torch.nn.functional.mse_loss(y, wanted) for y, wanted in pairs if y.requires_grad]
        if not losses:
            raise BadRequest("nothing that the model returns has a gradient, so it cannot be trained")
        return functools.reduce(torch.add, losses)


class Target:
    """A model, built once on the host. Each request runs in a process of its own, and so starts from there."""

    def __init__(self, run: Run, setup: dict[str, Any]) -> None:
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
        self._run = run
        self.model = _build(setup["model"]["source"], setup["model"]["expression"])
        self.loss: Any = functools.partial(_mse, run)
        self._is_loss_given = bool(setup.get("loss"))
        if self._is_loss_given:
            self.loss = loading.evaluate(setup["loss"]["source"], setup["loss"]["expression"])
            self.loss = self.loss() if inspect.isclass(self.loss) else self.loss
            if not callable(self.loss):
                raise BadRequest(f"the loss {setup['loss']['expression']} is not a function")
        run.sites.fallback_line = loading.defined_at(run.sites, self.model)
        run.add_model(self.model, "")

    def execute(self, request: dict[str, Any]) -> None:
        run = self._run
        run.changes = Changes(request["changes"])
        dtype = DTYPES[request.get("dtype") or "fp32"]
        self.model.to(CUDA, dtype if request.get("dtype") else None).train(request["train"])
        inputs = [run.changes.to_layout(_make_tensor(described, dtype)) for described in request["inputs"]]
        # A module that came from Python's convcliff.model() may know another way to take its inputs.
        args, kwargs = vars(self.model).get("convcliff_arrange", lambda given: (given, {}))(inputs)
        run.label("inputs", [*inputs, *tensors((args, kwargs))])
        forward = functools.partial(self.model, *args, **kwargs)
        run.channel.send("start")
        amp = run.changes.wanted.get("amp")
        autocast = functools.partial(torch.autocast, "cuda", DTYPES[amp or "fp16"], enabled=bool(amp))
        if request["train"]:
            self._train(request, forward, autocast, dtype)
            return
        for _ in range(request["steps"]):
            with torch.no_grad(), autocast():
                forward()

    def _has_own_loss(self, output: Any) -> bool:
        """Says whether a model that was given labels has returned its loss, and no other was asked for."""
        loss = output.get("loss") if isinstance(output, dict) and not self._is_loss_given else None
        return isinstance(loss, torch.Tensor) and loss.numel() == 1

    def _train(self, request: dict[str, Any], forward: Any, autocast: Any, dtype: Any) -> None:
        run, model, target = self._run, self.model, None
        weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
        if not weights:
            raise BadRequest("the model has no parameters to train; leave out --train")
        optimizer = _OPTIMIZERS[request["optimizer"]](weights, lr=1e-3)
        scales = run.changes.wanted.get("amp") == "fp16" and dtype == torch.float32
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)(enabled=scales)
        if isinstance(self.loss, _Module):
            self.loss.to(CUDA)
        if request.get("target"):
            target = _make_tensor(request["target"], dtype)
        for _ in range(request["steps"]):
            optimizer.zero_grad()
            with autocast():
                output = forward()
                if target is None and not self._has_own_loss(output):
                    target = _target_for(run, output, dtype)
                loss = output["loss"] if self._has_own_loss(output) else self.loss(output, target)
            if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
                raise BadRequest("the loss must return a tensor of one element")
            scaler.scale(loss).backward()
            with run.sites.inside(None, "(optimizer)"):
                scaler.step(optimizer)
                scaler.update()
