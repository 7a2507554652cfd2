"""Find nodes that TensorFlow rejects even though it has their op and a matching kernel."""

from collections.abc import Iterator, Sequence

from resolver.index import Index
from resolver.index.history import Releases, known_releases, op_history, release_of
from resolver.index.history.releases import (
    BIAS_IS_CHANNELS_LAST,
    NORM_IS_CHANNELS_LAST,
    position,
    printing,
)
from resolver.model import Need, Needs
from resolver.plan.records import Gap, Kind

# The CPU kernels of these ops refuse channels-first data in every release.
_CHANNELS_LAST = frozenset(
    """
    AvgPool AvgPoolGrad AvgPool3D AvgPool3DGrad MaxPool MaxPoolV2 MaxPoolGrad MaxPoolGradV2
    MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3D MaxPool3DGrad MaxPool3DGradGrad
    Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2
    Conv3DBackpropInputV2 DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter
    DepthwiseConv2dNativeBackpropInput DepthToSpace SpaceToDepth _FusedConv2D
    """.split()  # noqa: SIM905
)
# These kernels refuse it only in old releases, up to the last that contains the error message.
_ONCE_CHANNELS_LAST = {
    **dict.fromkeys(("BiasAdd", "BiasAddGrad"), BIAS_IS_CHANNELS_LAST),
    **{
        f"FusedBatchNorm{gradient}{version}": NORM_IS_CHANNELS_LAST
        for gradient in ("", "Grad")
        for version in ("", "V2", "V3")
    },
}


def refusals(need: Need, needs: Needs) -> Iterator[tuple[Releases, Gap]]:
    """Each reason to refuse some nodes of `needs`, with the releases that do so."""
    yield from _removals(need, needs)
    # A kernel looks at its attributes only if the node runs.
    if not need.dormant and "CPU" in (needs.device, need.device):
        yield from _layouts(need)


def refused(running: Sequence[Need], needs: Needs, index: Index) -> list[Gap]:
    """The gaps for the running needs that the index's release rejects."""
    release = release_of(index.release.version) or known_releases()[-1]
    found = (each for need in running for each in refusals(need, needs))
    return [gap for releases, gap in found if release in releases]


def _removals(need: Need, needs: Needs) -> Iterator[tuple[Releases, Gap]]:
    """A removed op is still defined, but only for graphs that were written before its removal."""
    paths = {example.model for example in need.examples}
    producer = max((model.producer for model in needs.models if model.path in paths), default=0)
    for releases, version, successor in op_history(need.op).removals:
        if producer >= version:
            message = (
                f"{need.op} was removed in GraphDef version {version}, and TensorFlow refuses it "
                f"in this graph, whose version is {producer}"
            )
            advice = f"Export the model with {successor or 'another op'} in its place."
            yield releases, Gap(need, Kind.VERSION_SKEW, message, advice)


def _layouts(need: Need) -> Iterator[tuple[Releases, Gap]]:
    phrase = _ONCE_CHANNELS_LAST.get(need.op)
    if not phrase and need.op not in _CHANNELS_LAST:
        return
    last = max(map(position, printing(phrase) if phrase else known_releases()))
    releases = tuple(r for r in op_history(need.op).defined if position(r) <= last)
    layouts = {variant.get("data_format") for variant in need.variants}
    for layout in sorted(map(str, layouts & {"NCHW", "NCDHW"})):
        message = f"the CPU kernel of {need.op} refuses the data format {layout}"
        advice = (
            "Export the model with channels last, or run it on a GPU and give --device gpu. "
            "oneDNN takes some such nodes over, but only in the builds and on the processors "
            "where it is turned on."
        )
        yield releases, Gap(need, Kind.DEVICE_MISMATCH, message, advice)
