"""The fusions of `remapper.cc`, as a build without oneDNN makes them."""

from collections.abc import Iterator

from resolver.plan.rewriting.families import ADD, BATCH_NORM, BIAS
from resolver.plan.rewriting.rule import Rules, Site
from resolver.plan.rewriting.tensor import OPAQUE, Tensor, constant

RULES = Rules()

_FUSED = {"Conv2D": "_FusedConv2D", "MatMul": "_FusedMatMul"}
_ON_CPU = {"Conv2D": ("DT_FLOAT", "DT_DOUBLE"), "MatMul": ("DT_FLOAT",)}
_ON_GPU = ("DT_FLOAT", "DT_HALF")


def _on_gpu(site: Site) -> bool:
    return site.context.device == "GPU" and site.dtype in _ON_GPU


@RULES.on(BIAS, "_FusedConv2D _FusedMatMul")
def _bias_joins_contraction(site: Site) -> Iterator[Tensor]:
    contractions = site.x.produced_by(_FUSED)
    # A one-dimensional convolution is a Conv2D, and then a Squeeze.
    contractions += site.x.source.produced_by({"Conv2D"}) if site.x.produced_by({"Squeeze"}) else []
    for contraction in contractions:
        if site.dtype in _ON_CPU[contraction.op] or _on_gpu(site):
            yield site.new(_FUSED[contraction.op], OPAQUE)


@RULES.on(BATCH_NORM, "_FusedConv2D")
def _normalization_joins_convolution(site: Site) -> Iterator[Tensor]:
    is_inference = not site.settings.get("is_training")
    if is_inference and site.x.produced_by({"Conv2D"}) and site.dtype in _ON_CPU["Conv2D"]:
        yield site.new("_FusedConv2D", OPAQUE)


@RULES.on(BATCH_NORM, "Add Rsqrt Mul Sub Reshape")
def _frozen_normalization_is_spelled_out(site: Site) -> Iterator[Tensor]:
    known = [bool(site.input(position).constants) for position in range(5)]
    is_frozen = (known[1] and known[4]) or sum(known) >= 4
    if is_frozen and site.dtype == "DT_FLOAT" and not site.settings.get("is_training"):
        if str(site.settings.get("data_format")).startswith("NC"):
            site.new("Reshape", OPAQUE, OPAQUE, T=site.dtype, Tshape="DT_INT32")
        site.new("Rsqrt", OPAQUE)
        site.new("Sub", OPAQUE, OPAQUE)
        # The scale and the offset are smaller than the input, so neither leads to a broadcast.
        yield site.new("Add", site.new("Mul", site.x, constant([])), constant([]))


@RULES.on("Relu", "_FusedBatchNormEx")
def _activation_joins_normalization(site: Site) -> Iterator[Tensor]:
    before = site.x.source if site.x.produced_by(ADD) else site.x
    if _on_gpu(site) and (site.x.produced_by(BATCH_NORM) or before.produced_by(BATCH_NORM)):
        yield site.new("_FusedBatchNormEx", OPAQUE, T=site.dtype, U="DT_FLOAT")


@RULES.on("FusedBatchNormGradV3", "_FusedBatchNormGradEx")
def _activation_gradient_joins(site: Site) -> Iterator[Tensor]:
    if _on_gpu(site) and site.x.produced_by({"ReluGrad"}):
        yield site.new("_FusedBatchNormGradEx", OPAQUE, T=site.dtype, U="DT_FLOAT")


@RULES.on("StringToHashBucketFast", "_TensorToHashBucketFast")
def _number_is_hashed(site: Site) -> Iterator[Tensor]:
    for text in site.x.produced_by({"AsString"}):
        if text.dtype() in ("DT_INT8", "DT_INT16", "DT_INT32", "DT_INT64"):
            yield site.new("_TensorToHashBucketFast", OPAQUE, T=text.dtype())
