"""Infers valid contents for an input: a file format for strings, or a range for indices."""

from __future__ import annotations

import base64
import io
import struct
import wave
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow

from resolver.reference.worker.dataflow import Tensor, Use
from resolver.reference.worker.input_shapes import IMAGE_DECODERS, ShapeHints, ops
from resolver.reference.worker.tensors import product

WORDS = (b"she", b"had", b"your", b"dark suit", b"in greasy wash water", b"all", b"year")
PICTURE = Path(__file__).with_name("picture.jpg").read_bytes()
"""Gradients of colour, 48 pixels square."""

# The ops whose output holds the elements of one of their inputs, with the position of that input.
_ELEMENT_MOVERS = {
    **dict.fromkeys(
        ops(
            "Identity StopGradient PlaceholderWithDefault EnsureShape Enter Switch Cast Reshape "
            "Squeeze ExpandDims Transpose Slice StridedSlice Unpack Tile Pad Unique Gather "
            "GatherV2 TensorListFromTensor TensorListGetItem StringStrip StringLower "
            "StaticRegexReplace"
        ),
        (0,),
    ),
    "RaggedTensorToTensor": (1,),
    **dict.fromkeys(ops("TensorArrayScatterV3 TensorArrayReadV3 SparseToDense"), (2,)),
    **dict.fromkeys(ops("Merge Pack ConcatV2"), range(1 << 16)),
}
_EXAMPLE_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_FILE_DECODERS = IMAGE_DECODERS | {"DecodeWav", "DecodeRaw"}
_SAMPLE_RATE = 16_000
_SIDE = 48
_PIECES = 8
_GZIP_FORMAT = 16 + zlib.MAX_WBITS


def final_uses(tensor: Tensor) -> Iterator[Use]:
    """The nodes that interpret a tensor's elements, skipping nodes that only move them."""
    seen, pending = {tensor}, [tensor]
    for each in pending:
        for use in each.uses():
            if use.position not in _ELEMENT_MOVERS.get(use.node.op, ()):
                yield use
                continue
            outputs = {use.output(), use.output(int(use.node.op == "Switch"))} - seen
            pending += sorted(outputs, key=lambda output: output.port)
            seen |= outputs


def index_limit(tensor: Tensor) -> int | None:
    """The exclusive upper bound of the elements, if they are used as indices."""
    limits = []
    for use in final_uses(tensor):
        op = use.node.op
        if use.position == 1 and op in ("Gather", "GatherV2", "ResourceGather", "GatherNd"):
            sizes = use.operand(0).sizes() or []
            axis = int((use.operand(2).values() or [0])[0]) if op == "GatherV2" else 0
            limits += sizes if op == "GatherNd" else sizes[axis:][:1]
        elif use.position == 0 and op == "OneHot":
            limits += use.operand(1).values() or []
    return int(min(limits)) if limits and min(limits) > 0 else None


def encoded_string(tensor: Tensor, random: Any) -> bytes | None:
    """One element that the readers of a string can decode. None if they take any text."""
    uses = [use for use in final_uses(tensor) if use.position == 0]
    # Several parsers may each read some features of the same examples.
    parsers = [use for use in uses if use.node.op in _EXAMPLE_PARSERS]
    if parsers:
        return _example(parsers, random)
    return next(filter(None, (_decodable(use, random) for use in uses)), None)


def _decodable(use: Use, random: Any) -> bytes | None:
    op = use.node.op
    if op == "DecodeWav":
        return _wav(max(use.attr("desired_channels").i, 1), random)
    if op in IMAGE_DECODERS:
        pixels = random.randint(256, size=(_SIDE, _SIDE, 3)).astype("uint8")
        return _png(pixels) if op == "DecodePng" else _bmp(pixels) if op == "DecodeBmp" else PICTURE
    if op == "StringToNumber":
        return b"%d" % random.randint(1, 30)
    if op in ("StringSplit", "StringSplitV2"):
        # The pieces are the second output, which in a function is the first of its name.
        pieces = (encoded_string(use.output(port), random) for port in (0, 1) * _PIECES)
        separator = (use.operand(1).values() or [b""])[0] or b" "
        return bytes(separator.join(filter(None, pieces))) or None
    if op == "DecodeCSV":
        columns = max([len(use.attr("OUT_TYPE").list.type) - 1, *use.attr("select_cols").list.i])
        numbers = [b"%d" % number for number in random.randint(1, 4, columns + 1)]
        return bytes((use.attr("field_delim").s or b",").join(numbers))
    if op == "DecodeRaw":
        hint = ShapeHints().of(use.output())
        count = hint.elements or hint.channels or 12
        return bytes(random.uniform(0, 100, count).astype(_numpy_type(use, "out_type")).tobytes())
    if op == "ParseTensor":
        sizes = [size or 2 for size in ShapeHints().of(use.output()).sizes or [None]]
        values = random.uniform(0, 3, sizes).astype(_numpy_type(use, "out_type"))
        return bytes(tensorflow.make_tensor_proto(values).SerializeToString())
    if op in ("DecodeBase64", "DecodeCompressed"):
        inner = encoded_string(use.output(), random) or WORDS[random.randint(len(WORDS))]
        if op == "DecodeBase64":
            return base64.urlsafe_b64encode(inner)
        gzip = zlib.compressobj(wbits=_GZIP_FORMAT)
        packed = {b"ZLIB": zlib.compress(inner), b"GZIP": gzip.compress(inner) + gzip.flush()}
        return packed.get(use.attr("compression_type").s, inner)
    return None


def _numpy_type(use: Use, attr: str) -> Any:
    return tensorflow.as_dtype(use.attr(attr).type).as_numpy_dtype


def _wav(channels: int, random: Any) -> bytes:
    """One second of noise."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, 2, _SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes(random.randint(-9000, 9000, _SAMPLE_RATE * channels, "<i2").tobytes())
    return file.getvalue()


def _png(pixels: Any) -> bytes:
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _bmp(pixels: Any) -> bytes:
    head = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + pixels.size, 54, 40, _SIDE, _SIDE, 1, 24)
    return head + bytes(pixels.tobytes())


def _example(parsers: list[Use], random: Any) -> bytes:
    """A serialized tf.train.Example with every feature that some nodes parse."""
    example = tensorflow.train.Example()
    features = {key: rest for use in parsers for key, *rest in _features(use)}
    # A model that decodes a file after parsing mostly has that file as its one string feature.
    outputs = [use.output(port) for use in parsers for port in range(len(features))]
    decoders = (use for output in outputs for use in final_uses(output))
    file = next(
        (_decodable(use, random) for use in decoders if use.node.op in _FILE_DECODERS), None
    )
    for key, (dtype, count) in features.items():
        feature = example.features.feature[key.decode(errors="replace")]
        if dtype == tensorflow.string:
            words = [WORDS[at] for at in random.randint(len(WORDS), size=count)]
            feature.bytes_list.value.extend([file] * count if file else words)
        elif dtype == tensorflow.int64:
            feature.int64_list.value.extend(random.randint(2, size=count).tolist())
        else:
            feature.float_list.value.extend(random.uniform(0.1, 1, count).tolist())
    return bytes(example.SerializeToString(deterministic=True))


def _features(use: Use) -> Iterator[tuple[bytes, Any, int]]:
    """The key, the dtype and the number of values of each feature. The sparse ones come first."""
    shapes = use.attr("dense_shapes").list.shape
    types = [use.attr(name).list.type for name in ("sparse_types", "Tdense", "ragged_value_types")]
    counts = [2] * len(types[0])
    counts += [product(abs(dim.size) for dim in shape.dim) for shape in shapes]
    counts += [2] * len(types[2])
    if use.node.op == "ParseSingleExample":
        keys = [*use.attr("sparse_keys").list.s, *use.attr("dense_keys").list.s]
    else:
        inputs = 3 if use.node.op == "ParseExampleV2" else len(counts)
        keys = [key for at in range(inputs) for key in use.operand(2 + at).values() or ()]
    if len(keys) == len(counts):
        for at, dtype in enumerate(dtype for some in types for dtype in some):
            yield keys[at], tensorflow.as_dtype(dtype), counts[at]
