"""`python launch.py MODULE REQUEST ANSWER`: call a worker's `main`, with JSON files both ways."""

import importlib
import json
import sys
import types
from pathlib import Path


def _main(module: str, request: str, answer: str) -> None:
    root = Path(__file__).absolute().parent.parent
    if sys.path and Path(sys.path[0]).resolve() == Path(__file__).resolve().parent:
        del sys.path[0]
    # The workers' parent packages become empty modules: this Python may lack what they import.
    workers = [worker.relative_to(root.parent) for worker in root.glob("**/worker")]
    for folder in {folder for worker in workers for folder in worker.parents if folder.parts}:
        package = types.ModuleType(".".join(folder.parts))
        package.__path__ = [str(root.parent / folder)]
        sys.modules[package.__name__] = package
    try:
        main = importlib.import_module(module).main
        outcome = {"result": main(json.loads(Path(request).read_text()))}
    except Exception as error:
        outcome = {"error": str(error), "type": type(error).__name__}
    Path(answer).write_text(json.dumps(outcome))


if __name__ == "__main__":
    _main(*sys.argv[1:])
