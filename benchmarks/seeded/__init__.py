"""Small models made from a seed: some of common kinds, and some built to provoke rewrites."""

from pathlib import Path
from random import Random

from benchmarks.seeded import datasets, expressions, features, networks, recipes
from benchmarks.seeded.export import Exported

# Seeds take these in turn.
_FAMILIES = (
    ("expression", expressions.make),
    ("network", networks.make),
    ("expression", expressions.make),
    ("recipe", recipes.make),
    ("dataset", datasets.make),
    ("expression", expressions.make),
    ("recipe", recipes.make),
    ("training", networks.make_training_graph),
    ("features", features.make),
    ("trainer", networks.make_trainer),
)


def make_model(seed: int, folder: Path) -> Exported:
    """Write the model of a seed into a folder."""
    family, make = _FAMILIES[seed % len(_FAMILIES)]
    return make(Random(seed), folder / f"{family}-{seed}")
