"""Finds the memory cliffs of convolutions with no GPU, and steps around them.

`model`, `fit`, `explain`, `sweep` and `compare` run the command of the same name, and `guard` changes the running
program. Importing this package does not import PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._api import compare, explain, fit, model, sweep
from ._command import BadInput, Error
from ._results import Comparison, Data, Explanation, FitAnswer, ModelReport, Records, Result
from ._switch import Guard, guard

if TYPE_CHECKING:
    from ._channels import conv_in_channel_parts as conv_in_channel_parts
    from ._slabs import conv_in_slabs as conv_in_slabs
else:

    def __getattr__(name: str) -> object:
        """Loads a remedy's function when it is first named, since it imports PyTorch."""
        module = {"conv_in_channel_parts": "._channels", "conv_in_slabs": "._slabs"}.get(name)
        if module is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(module, __name__), name)


__all__ = [
    "BadInput",
    "Comparison",
    "Data",
    "Error",
    "Explanation",
    "FitAnswer",
    "Guard",
    "ModelReport",
    "Records",
    "Result",
    "compare",
    "explain",
    "fit",
    "guard",
    "model",
    "sweep",
]
