"""The ops that Grappler adds for tf.data's rewrites and for the GPU's layout optimizer.

The rewrites that depend on which node feeds which are in `rewriting`. If an inserted op is defined
and its kernel is absent, the session is created and then `Run` fails.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from resolver import dtypes
from resolver.model import Need
from resolver.plan.records import Origin
from resolver.plan.rewriting.engine import INSERTED
from resolver.plan.runtime import Insertion, inserted

# These turn a dataset back into a graph, rewrite that, and run it to make the dataset anew.
_FINALIZES = (
    *("MakeIterator", "OneShotIterator", "MultiDeviceIteratorInit", "GetElementAtIndex"),
    *("ReduceDataset", "OptimizeDataset", "RewriteDataset", "FinalizeDataset", "SaveDataset"),
    *("InitializeTableFromDataset", "DatasetToTFRecord", "ExperimentalDatasetToTFRecord"),
)
_MAP = r"(Parallel)?MapDataset"
_OPTIONS = r"OptionsDataset|OptimizeDataset"
# The ops that each rewrite inserts, and patterns that must each match an op of the model.
_DATASET_REWRITES = {
    "Placeholder Const Identity _Send _Recv PrefetchDataset": (),
    "ParallelMapDatasetV2": (r"MapDataset",),
    "MapAndBatchDataset": (_MAP, r"BatchDataset"),
    "ExperimentalMapAndBatchDataset": (_MAP, r"BatchDataset", r"OptimizeDataset"),
    "ShuffleAndRepeatDataset": (r"ShuffleDataset(V2)?$", r"RepeatDataset"),
    "ShuffleAndRepeatDatasetV2": (r"ShuffleDatasetV[23]", r"RepeatDataset"),
    # The rest are off unless the dataset's options turn them on.
    "ParallelMapDataset": (r"MapDataset", r"OptimizeDataset"),
    "ParallelFilterDataset LogicalAnd MapDataset": (r"FilterDataset", _OPTIONS),
    "InterleaveDataset": (r"ParallelInterleaveDataset", _OPTIONS),
}

_HAS_LAYOUT = (
    *("Conv2D", "Conv3D", "DepthwiseConv2dNative", "AvgPool", "MaxPool", "FusedBatchNorm"),
    *("BiasAddGrad", "DepthToSpace", "SpaceToDepth"),
)
_PERMUTES = ("DataFormatVecPermute", "DataFormatDimMap")
# A change of layout spreads through these, and their axes or sizes are then permuted.
_TAKES_AXES = (
    *("Shape", "Slice", "StridedSlice", "Pad", "MirrorPad", "Tile", "Fill", "Reverse", "Split"),
    *("Concat", "Sum", "Mean", "Prod", "Max", "Min", "All", "Any"),
)


def may_insert(op: str) -> bool:
    """Whether some rewrite puts this op into graphs."""
    datasets = " ".join(ops for ops, patterns in _DATASET_REWRITES.items() if patterns).split()
    return op in (*INSERTED, *_PERMUTES, "PrefetchDataset", *datasets)


def grappler_ops(needs: Sequence[Need], device: str = "CPU") -> Iterator[Insertion]:
    if needs and all(need.op != "Const" for need in needs):
        yield Insertion(Need("Const"), Origin.GRAPPLER, "Grappler folds constants into it", False)
    yield from _dataset_ops(needs)
    if device == "GPU":
        yield from _layout_ops([need for need in needs if need.device != "CPU"])


def _dataset_ops(needs: Sequence[Need]) -> Iterator[Insertion]:
    cause = next((need for need in needs if need.op.startswith(_FINALIZES)), None)
    if cause is None:
        return
    reason = f"tf.data may rewrite the dataset of {cause.op} with it"
    for ops, patterns in _DATASET_REWRITES.items():
        if all(any(re.match(pattern, need.op) for need in needs) for pattern in patterns):
            for op in ops.split():
                yield Insertion(inserted(op, {}, cause), Origin.GRAPPLER, reason, False)


def _layout_ops(needs: Sequence[Need]) -> Iterator[Insertion]:
    """On a GPU, images are transposed to the layout that cuDNN prefers, and back."""
    causes = [need for need in needs if need.op.startswith(_HAS_LAYOUT)]
    others = {
        dtype
        for need in needs
        if need.op.startswith(_TAKES_AXES)
        for dtype in dtypes.flatten(need.types)
    }
    index_types = ["DT_INT32", *others.intersection(["DT_INT64"])]
    for cause in causes:
        added = [inserted(op, {"T": dtype}, cause) for op in _PERMUTES for dtype in index_types]
        added += [replace(need, label="host") for need in added]
        # The condition of a Select is transposed with its values.
        for dtype in (cause.types.get("T", "DT_FLOAT"), "DT_BOOL"):
            added.append(inserted("Transpose", {"T": dtype, "Tperm": "DT_INT32"}, cause))
        added.append(inserted("Reshape", {"T": cause.types.get("T", "DT_FLOAT")}, cause))
        for need in added:
            reason = f"Grappler may change the layout around {cause.op} with it"
            yield Insertion(need, Origin.GRAPPLER, reason, False)
