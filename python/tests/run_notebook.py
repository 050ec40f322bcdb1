"""Run a notebook with this Python, and print each of its outputs: as HTML, where it has that."""

import sys

import nbclient
import nbformat

notebook = nbformat.read(sys.argv[1], as_version=4)
nbclient.NotebookClient(notebook, timeout=1200).execute()
for cell in notebook.cells:
    for output in cell.get("outputs", []):
        print(output.get("text") or output.data.get("text/html") or output.data["text/plain"])
