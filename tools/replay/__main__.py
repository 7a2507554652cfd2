"""usage: python -m tools.replay --work DIR [--tests REGEX] [--platform NAME] [-- BAZEL_FLAG...]

Without --tests, the library also gets every other op that can be built, as in tools.survey.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from tensorflow.core.framework.graph_pb2 import GraphDef

from resolver.builder.tf_2_14.unbuildable import obstacle_to
from resolver.builder.toolchain.platforms import host_platform
from resolver.host.downloads import Fetcher, artifacts
from resolver.model import Needs, read_needs
from resolver.plan import make_plan
from resolver.reference.wheel import find_wheel
from tools import survey
from tools.replay import judging, recording
from tools.replay.cases import Case, sampled_cases
from tools.replay.replaying import Outcome, Replayer


def _can_be_built(op: str) -> bool:
    """The wheel also has ops that exist only for its tests."""
    return bool(survey.INDEX.op(op)) and not any(map(obstacle_to, survey.INDEX.kernels(op)))


def _needs_of(cases: Sequence[Case]) -> Needs:
    """Each file of tests becomes one model, since its functions have names of their own."""
    graphs: dict[str, GraphDef] = defaultdict(GraphDef)
    functions: dict[str, set[str]] = defaultdict(set)
    for number, case in enumerate(cases):
        file, graph = case.name.partition("#")[0], GraphDef.FromString(case.graph)
        for node in graph.node:
            node.name = f"{number}/{node.name}"
            node.input[:] = [f"{number}/{name}" for name in node.input if name[0] != "^"]
        graphs[file].node.extend(graph.node)
        for function in graph.library.function:
            if function.signature.name not in functions[file]:
                functions[file].add(function.signature.name)
                graphs[file].library.function.append(function)
    with tempfile.TemporaryDirectory() as folder:
        for file, graph in graphs.items():
            Path(folder, f"{file}.pb").write_bytes(graph.SerializeToString())
        return read_needs(sorted(Path(folder).iterdir()))


def _show_coverage(expected: Sequence[tuple[Case, Outcome]]) -> None:
    # An op counts only where it ran to its end.
    ran = (kind for case, outcome in expected if not outcome.code for kind in case.kinds)
    kinds = {kind for kind in ran if survey.INDEX.op(kind.op)}
    errors = sum(bool(outcome.code) for _, outcome in expected)
    print(f"{len(expected)} cases, of which {errors} end in an error")
    print(f"{len({kind.op for kind in kinds})} ops, {len(kinds)} pairs of op and dtypes")


def _show_differences(differences: Sequence[judging.Difference], explained: int) -> None:
    for case, text in (each for each in differences if not each.known_cause):
        print(f"{case.name} ({', '.join(sorted({kind.op for kind in case.kinds}))}): {text}")
    causes = Counter(each.known_cause for each in differences)
    print(f"{causes.pop('', 0)} cases differ for no known cause")
    print(f"{explained} differ by rounding or chance")
    for cause, count in sorted(causes.items()):
        print(f"{count} differ by {cause}")


def main() -> int:
    parser = argparse.ArgumentParser(description="Replay TensorFlow's tests in our library.")
    parser.add_argument("--work", type=Path, required=True, help="keeps recordings and library")
    parser.add_argument("--tests", default="", metavar="REGEX", help="found in the files' paths")
    parser.add_argument("--platform", default=host_platform().name)
    parser.add_argument("flags", nargs="*", metavar="BAZEL_FLAG")
    options = parser.parse_args()
    work, wheel = options.work.absolute(), find_wheel(None)
    assert wheel
    tree = Fetcher().get(artifacts.TENSORFLOW_SOURCE)

    files = recording.test_files(tree, options.tests)
    recordings = recording.record(tree, files, wheel, work / "recordings")
    cases = [case for case in sampled_cases(recordings) if all(map(_can_be_built, case.ops))]

    # Only XLA runs some nodes of ApproxTopK, so `build` would refuse a model that has them.
    unserved = {gap.need.op for gap in make_plan(_needs_of(cases), survey.INDEX).gaps}
    cases = [case for case in cases if not case.ops & unserved]
    needs = _needs_of(cases)
    plan = make_plan(needs if options.tests else survey.with_every_op(needs), survey.INDEX)
    out = work / options.platform
    library = survey.build_library(plan, out, options.platform, options.flags)
    is_whole = bool(options.tests) or survey.report(library)

    official = Replayer(wheel.folder / "libtensorflow_cc.so.2", host_platform().name, 1)
    expected = judging.expected_outcomes(cases, official, work)
    _show_coverage(expected)
    ours = Replayer(library, options.platform, 20)
    differences, explained = judging.differences(expected, ours, official)
    _show_differences(differences, explained)
    return int(not is_whole or not all(each.known_cause for each in differences))


if __name__ == "__main__":
    sys.exit(main())
