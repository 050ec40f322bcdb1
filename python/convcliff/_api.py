"""The commands as functions. Keyword arguments are the flags' names, with underscores."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Mapping, Sequence, TypeVar

from . import _command
from ._flags import spell_flags, spell_shape
from ._results import Comparison, Explanation, FitAnswer, ModelReport, Records, Result, parse

_ResultT = TypeVar("_ResultT", bound=Result)

# With one of these, `fit` takes even a lone convolution as a whole model.
_MODEL_FLAGS = ("train", "optimizer", "loss", "target", "amp", "checkpoint", "steps")
_TENSOR_FLAGS = ("input", "target")
_CHART = "chart.svg"


def model(module: Any, /, *inputs: Any, **flags: Any) -> ModelReport:
    """Says where a model's memory peaks, whether it fits, and why not.

    module is a torch.nn.Module, a function of the inputs, a name such as "net.py:Net", or a script's command line as
    a list. Each input is a tensor, a shape, or a list or dict of tensors. A keyword that holds tensors is an input
    too, but for `target`. A copy is traced in another process, so the module stays as it is.
    """
    with _command.scratch_folder() as folder:
        words, env = _whole_model(folder, module, inputs, flags, "")
        free_flag = next((flag for flag in ("chart", "output") if flags.get(flag) is None), None)
        chart = [f"--{free_flag}={folder / _CHART}"] if free_flag else []
        return _ask(ModelReport, folder, ["model", *chart, *words], env=env)


def fit(module: Any = None, /, *inputs: Any, vary: str, **flags: Any) -> FitAnswer:
    """Finds the largest value of a key that fits, for what `model` takes or for one layer as `explain` takes it."""
    module = flags.pop("model", module)
    flags["vary"] = vary
    with _command.scratch_folder() as folder:
        if _is_one_layer(module) and not any(flags.get(flag) for flag in _MODEL_FLAGS):
            return _ask(FitAnswer, folder, ["fit", *_one_layer(module, inputs, flags)])
        words, env = _whole_model(folder, module, inputs, flags, "--model=")
        return _ask(FitAnswer, folder, ["fit", *words], env=env)


def explain(layer: Any = None, /, *inputs: Any, **flags: Any) -> Explanation:
    """Says where one convolution's memory goes, why, and what to change.

    layer is a module that makes one convolution, with its input as a tensor or a shape; or any text or file that the
    command takes. `oom` may be the exception itself.
    """
    oom, stdin = flags.get("oom"), ""
    if isinstance(oom, BaseException) or (isinstance(oom, str) and "\n" in oom):  # A log is too long for an argument.
        flags["oom"], stdin = "-", str(oom)
    with _command.scratch_folder() as folder:
        return _ask(Explanation, folder, ["explain", *_one_layer(layer, inputs, flags)], stdin=stdin)


def sweep(spec: str | os.PathLike[str] | None = None, /, **flags: Any) -> Records:
    """Runs every case of a preset, a spec's file or the keys given, and returns the records.

    A key takes one value, a list, a range, or the flag's text such as "32..72". A tuple is one shape.
    """
    with _command.scratch_folder() as folder:
        flags["output"] = path = os.path.expanduser(flags.get("output") or folder / "records.jsonl")
        words = [*([] if spec is None else [os.fspath(spec)]), *spell_flags(flags, sweeping=True)]
        output = _command.run(["sweep", *words], echo=bool(flags.get("install")))
        has_run = not flags.get("dry_run") and not flags.get("slurm")
        lines = _command.run(["show", "--format=jsonl", "--", path]).stdout if has_run else ""
        return Records(lines, output.stdout, output.log)


def compare(*sides: str | os.PathLike[str] | Records | ModelReport, **flags: Any) -> Comparison:
    """Lists what got worse and better from an old side to a new one, or between the values of the key `by`.

    A side is a file, or what `sweep` or `model` returned. A gate that does not pass raises `Error`.
    """
    with _command.scratch_folder() as folder:
        paths = []
        for number, side in enumerate(sides, 1):
            if isinstance(side, (str, os.PathLike)):
                paths.append(os.path.expanduser(side))
                continue
            path = folder / (f"{number}.json" if isinstance(side, dict) else f"{number}.jsonl")
            values = [side] if isinstance(side, dict) else side
            path.write_text("".join(json.dumps(value) + "\n" for value in values), encoding="utf-8")
            paths.append(str(path))
        return _ask(Comparison, folder, ["compare", *spell_flags(flags), "--", *paths])


def _ask(
    kind: type[_ResultT], folder: Path, args: Sequence[str], stdin: str = "", env: Mapping[str, str] | None = None
) -> _ResultT:
    """Runs a command once for both its JSON and its report."""
    report, chart = folder / "report.txt", folder / _CHART
    both = [args[0], "--json", f"--text-file={report}", *args[1:]]
    output = _command.run(both, stdin=stdin, env=env, echo="--install=true" in args)
    svg = chart.read_text(encoding="utf-8") if chart.exists() else ""
    result = kind(parse(output.stdout), report.read_text(encoding="utf-8"), output.log, svg)
    if output.failed_gate:
        raise _command.make_error(str(result), "gate", output.exit_code, output.log)
    return result


def _is_text(value: Any) -> bool:
    return isinstance(value, (str, os.PathLike))


def _is_one_layer(subject: Any) -> bool:
    if subject is None or _is_text(subject):
        return ":" not in str(subject).partition("(")[0]  # A model's name is FILE:EXPRESSION.
    if isinstance(subject, (list, tuple)):
        return False
    from . import _live

    return _live.is_plain_convolution(subject)


def _input_flags(inputs: Sequence[Any]) -> list[str]:
    return [f"--input={_spell_tensor(tensor)}" for tensor in inputs]


def _spell_tensor(tensor: Any) -> str:
    """Spells the shape of a tensor, or a shape."""
    shape = getattr(tensor, "shape", tensor)
    if isinstance(shape, str):
        return shape
    if not isinstance(shape, (tuple, list)) or not shape:
        raise TypeError(
            f"an input must be a shape, or a tensor with at least one dimension, not {type(tensor).__name__}; "
            "give other arguments in a function, as in `lambda x: net(x, 0.5)`"
        )
    return spell_shape(shape)


def _whole_model(
    folder: Path, subject: Any, inputs: Sequence[Any], flags: Mapping[str, Any], prefix: str
) -> tuple[list[str], dict[str, str]]:
    """Returns the words for a model or a script, and the environment in which the command finds it."""
    flags, own_dtype = dict(flags), None
    env: dict[str, str] = {}
    if isinstance(subject, (list, tuple)):
        return [*_input_flags(inputs), *spell_flags(flags), "--", *map(str, subject)], env
    keywords = {name: flags.pop(name) for name in list(flags) if name not in _TENSOR_FLAGS and _has_tensor(flags[name])}
    inputs = [*inputs, *([flags.pop("input")] if flags.get("input") is not None else [])]
    arguments = None
    if keywords or any(_has_tensor(value) and not hasattr(value, "shape") for value in inputs):
        if _is_text(subject):
            raise TypeError(f"{subject} takes only shapes and tensors; for keywords and lists, give the module itself")
        from . import _arguments

        arguments = _arguments.Arguments(inputs, keywords)
        inputs = arguments.inputs
    if not _is_text(subject) or callable(flags.get("loss")):
        from . import _live

        handed = _live.hand_over(folder, subject, flags.get("loss"), flags.get("python"), arguments)
        subject, flags["loss"], env, own_dtype = handed
    if any(_is_channels_last(tensor) for tensor in inputs):
        flags.setdefault("layout", "channels_last")

    def with_type(tensor: Any) -> str:
        text, dtype = _spell_tensor(tensor), getattr(tensor, "dtype", own_dtype)
        is_converted = flags.get("dtype") and "float" in str(dtype)
        return text if dtype is None or is_converted or ":" in text else f"{text}:{dtype}"

    if flags.get("target") is not None:
        flags["target"] = with_type(flags["target"])
    return [f"{prefix}{subject}", *_input_flags([with_type(x) for x in inputs]), *spell_flags(flags)], env


def _has_tensor(value: Any) -> bool:
    if isinstance(value, (list, tuple, Mapping)):
        return any(map(_has_tensor, value.values() if isinstance(value, Mapping) else value))
    return hasattr(value, "is_contiguous")


def _is_channels_last(tensor: Any) -> bool:
    if not hasattr(tensor, "is_contiguous"):
        return False
    from . import _live

    return _live.is_channels_last(tensor)


def _one_layer(layer: Any, inputs: Sequence[Any], flags: Mapping[str, Any]) -> list[str]:
    """Returns the words for one convolution. Flags override what the layer and its input say."""
    given = {name.rstrip("_"): value for name, value in flags.items() if value is not None}
    inputs = [*inputs, *([given.pop("input")] if "input" in given else [])]
    known: dict[str, Any] = {}
    for tensor in inputs:
        known["dtype"] = getattr(tensor, "dtype", None)
        known["layout"] = "channels_last" if _is_channels_last(tensor) else None
    if layer is None or _is_text(layer):
        return [*([] if layer is None else [str(layer)]), *_input_flags(inputs), *spell_flags({**known, **given})]

    from . import _live

    if _live.is_plain_convolution(layer):
        known = {**_live.flags_of_process(), **_live.flags_of_layer(layer, known)}
        return [repr(layer), *_input_flags(inputs), *spell_flags({**known, **given})]
    with _live.unguarded():
        known = {**_live.flags_of_process(), **_traced_case(layer, inputs, given.get("dtype"))}
    return spell_flags({**known, **given})


def _traced_case(layer: Any, inputs: Sequence[Any], dtype: Any) -> dict[str, Any]:
    """Returns the keys of the convolution that a module calls. Its fields do not tell, since it may pad by itself."""
    report = model(layer, *inputs, dtype=dtype, torch="none", cudnn="none", remedies=False)
    cases = [row.case for row in report.layers if row.get("case")]
    if len(cases) != 1:
        message = f"{type(layer).__name__} makes {len(cases)} convolutions; explain takes one, and model any number"
        raise _command.make_error(message, "bad_input", 2, report.log)
    keys = dict(cases[0])
    if keys.pop("padding_same"):
        keys["padding"] = "same"
    return keys
