"""Finds the memory cliffs of convolutions with no GPU, and steps around them.

`model`, `fit`, `explain` and `sweep` run the command of the same name, and `guard` changes the running program.
Importing this package does not import PyTorch.
"""

from ._api import explain, fit, model, sweep
from ._command import BadInput, Error
from ._results import Data, Explanation, FitAnswer, ModelReport, Records, Result
from ._switch import Guard, guard

__all__ = [
    "BadInput",
    "Data",
    "Error",
    "Explanation",
    "FitAnswer",
    "Guard",
    "ModelReport",
    "Records",
    "Result",
    "explain",
    "fit",
    "guard",
    "model",
    "sweep",
]
