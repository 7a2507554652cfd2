"""Random BUILD files, before and after `patch`. Bazel says what each configuration links.

TensorFlow's targets are empty libraries here. Each depends on a marker for each file in which the
real one registers an op in question, so Bazel's graph tells which kernels a rule has.
RESOLVER_TEST_SEEDS sets the number of files.
"""

import itertools
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from resolver import InputError, Plan, resolve
from resolver.buildfile import Patch, check_build, make_patch
from resolver.plan import Origin
from resolver.plan.selection import open_index
from tests.buildfile.random_builds import FORK, FORK_OPS, KERNELS, LITE, RULE, SESSION, Generator
from tests.buildfile.random_builds import REMOVABLE as STOCK
from tests.support import node, write_graph

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("RESOLVER_TEST_SEEDS", "40")))
CONFIGURATIONS = list(itertools.product(("linux", "android", "ios"), ("full", "lite"), "01"))
MODELS = [("Pad",), ("Relu", "RealDiv"), ("Pad", "Tile", "Relu")]
INDEX = open_index("2.14")
HELPERS = """
def _choose(setting, then, otherwise):
    return select({"//tensorflow:" + setting: then, "//conditions:default": otherwise})

def if_android(a):
    return _choose("android", a, [])

def if_not_android(a):
    return _choose("android", [], a)

def if_ios(a):
    return _choose("ios", a, [])

def if_cuda(if_true, if_false = []):
    return _choose("cuda", if_true, if_false)
"""
SETTINGS = """
config_setting(name = "cuda", define_values = {"cuda": "1"})
[config_setting(name = os, constraint_values = ["@platforms//os:" + os]) for os in SYSTEMS]
[platform(name = os + "_platform", constraint_values = ["@platforms//os:" + os]) for os in SYSTEMS]
""".replace("SYSTEMS", '["android", "ios", "linux"]')


@dataclass
class Case:
    seed: int
    plan: Plan
    prune: bool
    before: Path
    after: Path
    patch: Patch | None

    def label(self, state, rule=RULE):
        return f"//{state}/{self.seed}:{rule}"

    def __repr__(self):
        return f"seed {self.seed}, prune={self.prune}: diff {self.before} {self.after}"


def marker(source):
    return "//files:" + source.replace("/", "_")


def markers_of(label, ops):
    """The markers of the files in which a target has the kernels or definitions of some ops."""
    if label == FORK:
        return markers_of(KERNELS + "cwise_op", FORK_OPS) - {marker(INDEX.op("Mul").source)}
    sources = {each.source for op in ops for each in (INDEX.op(op), *INDEX.kernels(op))}
    linked = {source for target in INDEX.closure([label]) for source in target.srcs}
    return set(map(marker, sources & linked))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as stream:
        stream.write(text)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    write(folder / "WORKSPACE", 'workspace(name = "org_tensorflow")\n')
    # The server lives too briefly for Java's optimising compiler to pay for itself.
    write(folder / ".bazelrc", "startup --host_jvm_args=-XX:TieredStopAtLevel=1\n")
    return folder


@pytest.fixture(scope="module")
def cases(root):
    plans = [
        resolve(write_graph(root / "g", *(node(op, op, T="DT_FLOAT") for op in ops)), tf=INDEX)
        for ops in MODELS
    ]
    made = []
    for seed in SEEDS:
        # Each case has a workspace to itself while it is patched, so that none sees another.
        alone = root.parent / f"{root.name}-{seed}"
        write(alone / "WORKSPACE", 'workspace(name = "org_tensorflow")\n')
        write(alone / "audio/BUILD", 'cc_library(name = "framing")\ncc_library(name = "log")\n')
        for state in ("before", "after"):
            for name, text in Generator(seed).files(f"{state}/{seed}").items():
                write(alone / state / str(seed) / name, text)
        before, after = (alone / state / str(seed) / "BUILD" for state in ("before", "after"))
        plan, prune = plans[seed % 3], seed % 2 == 1
        try:
            patch = make_patch(plan, after, prune=prune)
            patch.write()
        except InputError:
            patch = None
        made.append(Case(seed, plan, prune, before, after, patch))
        for path in alone.glob("*/*/**/BUILD"):
            write(root / path.relative_to(alone), path.read_text())
    return made


@pytest.fixture(scope="module")
def graphs(root, cases, run_bazel):
    """For each configuration, every rule's direct deps. All of them must load and analyse."""
    texts = "".join(path.read_text() for path in root.rglob("BUILD"))
    named = set(re.findall(r"""//(?:tensorflow/|audio)[\w/]*:\w+(?=["'])""", texts))
    ops = {p.need.op for case in cases for p in case.plan.provisions}.union(FORK_OPS)
    stubs = {label: markers_of(label, ops) for label in named}
    stubs |= {label: set() for markers in stubs.values() for label in markers}
    for label, deps in stubs.items():
        package, name = label[2:].split(":")
        attributes = f'deps = {sorted(deps)}, visibility = ["//visibility:public"]'
        write(root / package / "BUILD", f'cc_library(name = "{name}", {attributes})\n')
    write(root / "tensorflow/BUILD", SETTINGS)
    write(root / "tensorflow/helpers.bzl", HELPERS)
    found = {}
    for system, runtime, cuda in CONFIGURATIONS:
        result = run_bazel(
            root,
            "cquery",
            "kind('cc_|alias', //before/... + //after/... + //tensorflow/...)",
            "--output=jsonproto",
            "--proto:output_rule_attrs=deps,implementation_deps,actual",
            "--noproto:rule_inputs_and_outputs",
            "--experimental_cc_implementation_deps",
            f"--platforms=//tensorflow:{system}_platform",
            f"--define=runtime={runtime}",
            f"--define=cuda={cuda}",
        )
        assert result.returncode == 0, result.stderr[-3000:]
        rules = (each["target"]["rule"] for each in json.loads(result.stdout)["results"])
        found[system, runtime, cuda] = {rule["name"]: direct_deps(rule) for rule in rules}
    return found


def direct_deps(rule):
    attributes = rule.get("attribute", ())
    values = (each.get("stringListValue", [each.get("stringValue")]) for each in attributes)
    return {label for value in values for label in value if label}


def linked(graph, label):
    found = [label]
    for each in found:
        found += graph.get(each, set()).difference(found)
    return set(found[1:])


def has_kernels(labels):
    return any(label.startswith(KERNELS) for label in labels)


def runs_the_model(labels):
    if LITE in labels:
        return SESSION in labels and has_kernels(labels)
    return SESSION in labels or has_kernels(labels)


def running(graphs, case, state):
    """What the rule links in each configuration that has a session or kernels."""
    every = {key: linked(graph, case.label(state)) for key, graph in graphs.items()}
    return {key: labels for key, labels in every.items() if runs_the_model(labels)}


def lacking_ops(plan, labels):
    needed = [p for p in plan.provisions if p.certain]
    return {
        p.need.op
        for p in needed
        if p.origin is not Origin.SESSION or SESSION in labels
        if not {marker(p.op_def.source), marker(p.kernel.source)} <= labels
    }


def neutral(labels):
    return {re.sub(r"^//(before|after)/", "", label) for label in labels}


def test_few_files_are_refused_and_a_second_patch_changes_nothing(cases):
    refused = [case for case in cases if case.patch is None]
    # A label that is wanted only where two selects agree has no list to go in.
    assert len(refused) <= len(cases) // 5, refused
    for case in (case for case in cases if case.patch):
        assert make_patch(case.plan, case.after, prune=case.prune).files == (), case


def test_each_configuration_that_runs_the_model_gets_all_that_it_needs(cases, graphs):
    for case in (case for case in cases if case.patch):
        for key in running(graphs, case, "before"):
            labels = linked(graphs[key], case.label("after"))
            assert not lacking_ops(case.plan, labels), (case, key)
            was_double = {FORK, KERNELS + "cwise_op"} <= linked(graphs[key], case.label("before"))
            assert was_double or not {FORK, KERNELS + "cwise_op"} <= labels, (case, key)


def test_other_configurations_get_no_kernels(cases, graphs):
    for case in cases:
        live = running(graphs, case, "before")
        for key in graphs.keys() - live.keys() if any(cuda == "0" for *_, cuda in live) else ():
            before, after = (
                neutral(linked(graphs[key], case.label(s))) for s in ("before", "after")
            )
            gained = {label for label in after - before if label.startswith("//tensorflow")}
            # A shared list may trade the fork's label for the stock target that replaces it.
            assert gained <= ({KERNELS + "cwise_op"} if FORK in before else set()), (case, key)


def test_only_kernels_go_and_other_rules_lose_nothing(cases, graphs):
    for case, graph in itertools.product(cases, graphs.values()):
        for rule in (RULE, "tool", "test"):
            before, after = (
                neutral(linked(graph, case.label(s, rule))) for s in ("before", "after")
            )
            lost = before - after - {FORK}
            if rule == RULE and case.prune:
                lost = {x for x in lost - {*STOCK, KERNELS + "cwise_op"} if "//files:" not in x}
            # A TFLite arm has no use for the successor of a fork's label that it shared.
            if rule == RULE and {LITE, FORK} <= before:
                lost -= markers_of(FORK, FORK_OPS)
            assert lost == set(), (case, rule)


@pytest.mark.parametrize("state", ["before", "after"])
def test_check_agrees_with_bazel(cases, graphs, state):
    compared = 0
    for case in cases:
        live = running(graphs, case, state)
        if not any(cuda == "0" for *_, cuda in live):
            continue
        missing = check_build(case.plan, getattr(case, state)).missing
        expected = set().union(*(lacking_ops(case.plan, labels) for labels in live.values()))
        expected |= {"missing-session" for labels in live.values() if SESSION not in labels}
        assert {item.need.op or item.kind.value for item in missing} == expected, case
        compared += 1
    assert compared > len(cases) * 0.8
