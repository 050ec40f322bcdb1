"""What the commands return: their JSON, which prints as their report."""

from __future__ import annotations

import base64
import html
import importlib
import io
import json
import os
import re
from typing import Any, Dict, Iterable, List

from . import _command
from ._flags import spell_flags


class Data(Dict[str, Any]):
    """A JSON object, whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"{type(self).__name__} has no {name}; it has {', '.join(self)}")
        return self[name]

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self]


def parse(text: str) -> Any:
    return json.loads(text, object_hook=Data)


class _Report:
    """Prints as the command's report, and in a notebook shows its chart too."""

    log = ""  # What the command and the traced code printed on standard error.
    _text = ""

    def _svg(self) -> str:
        return ""

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        page = f'<pre style="white-space: pre; overflow-x: auto">{html.escape(self._text)}</pre>'
        svg = base64.b64encode(self._svg().encode()).decode()
        # As an image, a chart shares no styles or ids with the notebook.
        image = f'<img alt="Chart" style="max-width: 100%" src="data:image/svg+xml;base64,{svg}">'
        return page + image if svg else page


def _draw(records: str) -> str:
    with _command.scratch_folder() as folder:
        _command.run(["plot", "-", f"--output={folder / 'chart.svg'}"], stdin=records)
        return (folder / "chart.svg").read_text(encoding="utf-8")


class Result(_Report, Data):
    """A command's JSON value. It is a dict, so `json.dumps` takes it."""

    target: Data
    evidence: str
    warnings: list[str]

    def __init__(self, value: Data, text: str, log: str = "", chart: str = "") -> None:
        super().__init__(value)
        self._text, self.log, self._chart = text.rstrip(), log, chart

    def _svg(self) -> str:
        return self._chart


class ModelReport(Result):
    """The answer of `model`. docs/reference/json.md has every key."""

    fits: bool | None
    peak_bytes: int
    reserved_bytes: int
    peak_at: Data
    oom: Data | None
    layers: list[Data]
    remedies: list[Data]


class FitAnswer(Result):
    """The answer of `fit`. docs/reference/json.md has every key."""

    value: int | str | None
    first_failure: int | str | None
    record: Data | None


class Explanation(Result):
    """The answer of `explain`. docs/reference/json.md has every key."""

    cause: str
    record: Data | None
    remedies: list[Data]

    def _svg(self) -> str:
        return _draw(json.dumps(self.record) + "\n") if self.get("record") else ""


class Comparison(Result):
    """The answer of `compare`. docs/reference/json.md has every key."""

    unchecked: list[str]
    gate: Data | None


class Records(_Report, List[Data]):
    """The records of a sweep, as a list. docs/reference/records.md has their keys."""

    def __init__(self, lines: str, text: str, log: str = "") -> None:
        super().__init__(parse("[" + ",".join(lines.split("\n")[:-1]) + "]"))  # One text is three times as quick.
        warnings = re.findall(r"^warning: .*(?:\n  .*)*", log, re.MULTILINE)  # Under $COLUMNS, a long one is wrapped.
        self._text, self.log = "\n".join([text.rstrip(), *warnings]), log

    def _lines(self) -> str:
        return "".join(json.dumps(record) + "\n" for record in self)

    def _svg(self) -> str:
        return _draw(self._lines()) if self else ""

    @property
    def cliffs(self) -> list[Data]:
        """The cliffs, as `show --cliffs --json` gives them."""
        return list(parse(_command.run(["show", "-", "--cliffs", "--json"], stdin=self._lines()).stdout))

    def plot(self, output: str | os.PathLike[str], **flags: Any) -> None:
        """Draws the records to an .svg, .png or .html file. The keyword arguments are the flags of `plot`."""
        _command.run(["plot", "-", *spell_flags({"output": output, **flags})], stdin=self._lines())

    def to_pandas(self) -> Any:
        """Returns a pandas DataFrame with a row for each record, and the columns of `show --format csv`."""
        pandas = importlib.import_module("pandas")
        table = _command.run(["show", "-", "--format=csv"], stdin=self._lines()).stdout
        return pandas.read_csv(io.StringIO(table), dtype={"torch": str, "cudnn": str}, low_memory=False)
