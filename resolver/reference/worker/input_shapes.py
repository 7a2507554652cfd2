"""Infers the shape of an input from the nodes that read it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from resolver.reference.worker.dataflow import Tensor, Use
from resolver.reference.worker.tensors import product


def ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


IMAGE_DECODERS = ops(
    "DecodeJpeg DecodeAndCropJpeg ExtractJpegShape DecodeImage DecodeGif DecodePng DecodeBmp"
)
_SAME_SHAPE = ops(
    "Identity StopGradient Snapshot CheckNumerics PlaceholderWithDefault Enter Switch Merge Cast "
    "Abs Neg Exp Log Log1p Sqrt Rsqrt Square Tanh Sigmoid Relu Relu6 LeakyRelu Elu Selu Softplus "
    "Softmax LogSoftmax Floor Round ClipByValue ReverseV2 FakeQuantWithMinMaxArgs QuantizeV2 "
    "FakeQuantWithMinMaxVars DecodeBase64 StringToNumber"
)
_BROADCASTING = ops("Add AddV2 Sub Mul RealDiv Div Maximum Minimum SquaredDifference Pow")
# The ops that fix the rank of their first input.
_RANKS = {
    **dict.fromkeys(IMAGE_DECODERS | ops("DecodeWav ParseSingleExample ParseTensor"), 0),
    **dict.fromkeys(ops("If StatelessIf Case StatelessCase"), 0),
    **dict.fromkeys(ops("ParseExample ParseExampleV2 StringSplit StringSplitV2 Unique"), 1),
    **dict.fromkeys(ops("AudioSpectrogram EncodeWav SoftmaxCrossEntropyWithLogits"), 2),
    **dict.fromkeys(ops("Mfcc CTCGreedyDecoder CTCBeamSearchDecoder CTCLoss"), 3),
    **dict.fromkeys(ops("EncodeJpeg EncodePng"), 3),
    **dict.fromkeys(ops("DepthToSpace SpaceToDepth CropAndResize ExtractImagePatches"), 4),
    **dict.fromkeys(ops("MaxPool3D AvgPool3D"), 5),
}
_RESAMPLING = ops(
    "ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea MaxPool MaxPoolV2 AvgPool LRN "
    "SpaceToBatchND"
)
# The ops that fix the rank of their second input.
_SECOND_RANKS = {
    **dict.fromkeys(ops("Switch Fill TopKV2 Mfcc"), 0),
    **dict.fromkeys(ops("ReverseSequence SparseSoftmaxCrossEntropyWithLogits SegmentSum"), 1),
}
_CONVOLUTIONS = ops("Conv2D DepthwiseConv2dNative Conv3D _FusedConv2D QuantizedConv2D")
_RANK_MASKS = ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_MAX_DISTANCE = 40


class ShapeHint(NamedTuple):
    sizes: Sequence[int | None] | None = None
    """None if the rank is open."""
    last: int | None = None
    """The size of the last dimension, whatever the rank."""
    elements: int | None = None
    """The number of elements must be a multiple of this."""

    def merged(self, other: ShapeHint) -> ShapeHint:
        """Combine two hints. Where they disagree, `self` wins."""
        sizes = other.sizes if self.sizes is None else self.sizes
        if sizes and other.sizes and len(sizes) == len(other.sizes):
            sizes = [other.sizes[at] if size is None else size for at, size in enumerate(sizes)]
        return ShapeHint(sizes, self.last or other.last, self.elements or other.elements)

    @property
    def channels(self) -> int | None:
        return (self.sizes[-1] if self.sizes else None) or self.last


class ShapeHints:
    def __init__(self) -> None:
        self._known: dict[Tensor, ShapeHint] = {}

    def of(self, tensor: Tensor, distance: int = 0) -> ShapeHint:
        if tensor not in self._known and distance < _MAX_DISTANCE:
            # A loop that leads back here learns nothing more.
            hint = self._known[tensor] = ShapeHint()
            for use in tensor.uses():
                hint = hint.merged(_required_by(use) or self._inherited(use, distance + 1))
            self._known[tensor] = hint
        return self._known.get(tensor, ShapeHint())

    def _inherited(self, use: Use, distance: int) -> ShapeHint:
        """The input shape that gives a node's output the shape that its readers need."""
        op = use.node.op
        if op in _BROADCASTING or (op == "BiasAdd" and not _is_channels_first(use)):
            last = (use.operand(1 - use.position).sizes() or [1])[-1]
            return self.of(use.output(), distance).merged(
                ShapeHint(last=last if last > 1 else None)
            )
        if use.position and op != "Merge":
            return ShapeHint()
        after = self.of(use.output(), distance)
        if op in _SAME_SHAPE:
            return after.merged(self.of(use.output(1), distance)) if op == "Switch" else after
        if op in _RESAMPLING:
            rank = len(after.sizes) if after.sizes else 4
            return _image(use, rank, None if _is_channels_first(use) else after.channels)
        if op == "StridedSlice" and not any(use.attr(mask).i for mask in _RANK_MASKS):
            return ShapeHint(after.sizes and [None] * len(after.sizes))
        if op not in ("Transpose", "ExpandDims", "Pad", "PadV2", "MirrorPad"):
            return ShapeHint()
        given = use.operand(1).values()
        return _before(op, [int(each) for each in given], after) if given else ShapeHint()


def _before(op: str, given: list[int], after: ShapeHint) -> ShapeHint:
    """The input shape of a transpose, expansion or padding, given its constant argument."""
    rank = {"Transpose": len(given), "ExpandDims": len(after.sizes or ())}.get(op, len(given) // 2)
    sizes = list(after.sizes if after.sizes and len(after.sizes) == rank else [None] * rank)
    if sizes:
        sizes[-1] = after.channels
    if op == "Transpose":
        return ShapeHint([sizes[at] for at in sorted(range(rank), key=given.__getitem__)])
    if op == "ExpandDims":
        kept = [size for at, size in enumerate(sizes) if at != given[0] % rank]
        return ShapeHint(kept) if sizes else ShapeHint()
    margins = [sum(given[2 * at : 2 * at + 2]) for at in range(rank)]
    return ShapeHint([size and max(size - margins[at], 1) for at, size in enumerate(sizes)])


def _required_by(use: Use) -> ShapeHint | None:
    """The shape that an op requires of an input by itself. None if it requires none."""
    op = use.node.op
    if op == "MatMul":
        return _factor(use)
    if op == "Range":
        return ShapeHint([])
    if use.position:
        is_fixed = use.position == 1 and op in _SECOND_RANKS
        return ShapeHint([None] * _SECOND_RANKS[op]) if is_fixed else None
    if op in _RANKS:
        return ShapeHint([None] * _RANKS[op], 3 if op in ("EncodeJpeg", "EncodePng") else None)
    weights = use.operand(1).sizes() or []
    if op in _CONVOLUTIONS:
        return _image(use, 5 if op == "Conv3D" else 4, weights[-2] if weights[1:] else None)
    if op.startswith("FusedBatchNorm"):
        return _image(use, 4, weights[0] if weights else None)
    if op.startswith("BatchMatMul") and weights[1:] and not use.attr("adj_x").b:
        return ShapeHint(last=weights[-1 if use.attr("adj_y").b else -2])
    if op == "EnsureShape" and not use.attr("shape").shape.unknown_rank:
        return ShapeHint([d.size if d.size >= 0 else None for d in use.attr("shape").shape.dim])
    target = use.operand(1).values() if op == "Reshape" else None
    return ShapeHint(elements=product(int(x) for x in target if x > 0)) if target else None


def _factor(use: Use) -> ShapeHint:
    """The inner dimension of a MatMul operand must equal that of the other operand."""
    depth_axes = (0 if use.attr("transpose_a").b else 1, 1 if use.attr("transpose_b").b else 0)
    other = use.operand(1 - use.position).sizes() or []
    sizes: list[int | None] = [None, None]
    if len(other) == 2:
        sizes[depth_axes[use.position]] = other[depth_axes[1 - use.position]]
    return ShapeHint(sizes)


def _is_channels_first(use: Use) -> bool:
    return bool(use.attr("data_format").s.startswith(b"NC"))


def _image(use: Use, rank: int, channels: int | None) -> ShapeHint:
    sizes: list[int | None] = [None] * rank
    sizes[1 if _is_channels_first(use) else -1] = channels
    return ShapeHint(sizes)
