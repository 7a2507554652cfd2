"""Where this interpreter's TensorFlow is installed."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any


def main(request: Any) -> dict[str, str] | None:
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
            return {"folder": str(folder), "version": "".join(versions[:1])}
    return None
