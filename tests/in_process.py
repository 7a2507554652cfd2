"""Running the command line inside the test's own process, which keeps the indexes loaded."""

import gc
import io
import os
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess

from resolver.cli import main


def run_here(*arguments, cwd="."):
    """As `tests.support.run`, in a tenth of the time. A traceback fails the test by itself."""
    words = list(map(str, arguments))
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    folder, thresholds, code = os.getcwd(), gc.get_threshold(), 0
    os.chdir(cwd)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            main(words)
    except SystemExit as end:
        code = end.code or 0
    finally:
        os.chdir(folder)
        gc.set_threshold(*thresholds)
    return CompletedProcess(words, code, *(each.buffer.getvalue().decode() for each in (out, err)))
