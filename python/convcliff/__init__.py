"""Finds the memory cliffs of convolutions with no GPU, and steps around them.

`model`, `fit`, `explain`, `sweep` and `compare` run the command of the same name, and `guard` changes the running
program. Importing this package does not import PyTorch.
"""

from ._api import compare, explain, fit, model, sweep
from ._command import BadInput, Error
from ._results import Comparison, Data, Explanation, FitAnswer, ModelReport, Records, Result
from ._switch import Guard, guard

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
