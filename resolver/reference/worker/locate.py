"""Where this interpreter's TensorFlow is installed."""

from __future__ import annotations

import importlib.util
import json
import os
from pathlib import Path
from typing import Any

OP_LIBRARIES = "RESOLVER_OP_LIBRARIES"
"""The environment variable that lists, in JSON, the libraries of custom ops that workers load."""


def op_libraries() -> list[str]:
    return list(json.loads(os.environ.get(OP_LIBRARIES, "[]")))


def main(request: Any) -> dict[str, Any] | None:
    # 1.15 to 2.1 keep their files in tensorflow_core.
    for package in ("tensorflow_core", "tensorflow"):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin and Path(spec.origin).is_file():
            folder = Path(spec.origin).parent
            records = folder.parent.glob("tensorflow*.dist-info/RECORD")
            versions = [
                record.parent.stem.rpartition("-")[2]
                for record in records
                if f"\n{package}/__init__.py," in record.read_text()
            ]
            version = "".join(versions[:1])
            return {"folder": str(folder), "version": version, "op_libraries": op_libraries()}
    return None
