"""Repeats recorded runs with the delegate that is being verified."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from resolver.builder.products.flex.worker.delegate import Delegate
from resolver.builder.products.flex.worker.running import RUN_ERRORS, replay, summary


def main(request: dict[str, Any]) -> list[dict[str, Any]]:
    # This comes before TensorFlow is imported, whose own delegate would otherwise be found.
    delegate = Delegate(request["library"])
    answers: list[dict[str, Any]] = []
    for each in request["models"]:
        try:
            answer: dict[str, Any] = {
                "results": replay(Path(each["model"]).read_bytes(), each["steps"])
            }
        except RUN_ERRORS as error:
            answer = {"error": summary(error)}
        executed, kernels = map(delegate.message, ("TakeExecuted", "Kernels"))
        answers.append({**answer, "executed": executed, "kernels": kernels})
    return answers
