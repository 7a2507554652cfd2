"""Reading nodes in bulk gives what reading them one at a time does."""

from contextlib import contextmanager
from random import Random

import pytest

import resolver
from resolver.index import bundled_index
from resolver.model import protos
from resolver.model.reader import read_model
from resolver.model.wire import encode
from tests.support import EXAMPLES

_OPS = (("Mul", 2), ("AddV2", 2), ("Relu", 1), ("Identity", 1), ("AddN", 3), ("Const", 0))
_OPS += (("Switch", 2), ("Merge", 2), ("MatMul", 2), ("BiasAdd", 2), ("Sqrt", 1), ("RealDiv", 2))


@contextmanager
def in_bulk():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BULK_NODES", "BULK_BODY", "_LEAST_NODE_BYTES"):
            patch.setattr(protos, name, 1)
        yield


def outcome(path, **workload):
    try:
        needs = resolver.read_needs([path], workload=resolver.Workload(**workload))
    except resolver.InputError as error:
        return str(error)
    return needs, resolver.make_plan(needs, bundled_index("2.14")).provisions


def random_graph(random, count):
    """Its nodes are in any order, and have ports, control edges, cycles and debug information."""
    names = [f"{'scope/' * random.choice([0, 1, 30])}n{number}" for number in range(count)]
    nodes = []
    for number, name in enumerate(names):
        op, arity = random.choice(_OPS) if number else ("Placeholder", 0)
        earlier = names if op == "Merge" else names[max(number - 9, 0) : number]
        inputs = [
            random.choice(earlier) + random.choice(["", "", ":0", ":1"]) for _ in range(arity)
        ]
        inputs += ["^" + random.choice(names[:number])] if number and random.random() < 0.2 else []
        dtype = encode(6, random.choice([1, 1, 1, 3]))
        attrs = {"T" if arity else "dtype": dtype}
        if op == "Const":
            content = encode(4, random.randbytes(random.choice([4, 4, 400, 40_000])))
            attrs["value"] = encode(8, encode(1, 1) + content)
        fields = [encode(1, name.encode()), encode(2, op.encode())]
        fields += [encode(3, each.encode()) for each in inputs]
        fields += [encode(4, b"/device:CPU:0")] * (random.random() < 0.1)
        fields += [encode(5, encode(1, key.encode()) + encode(2, attrs[key])) for key in attrs]
        fields += [encode(6, encode(1, name.encode()))] * (random.random() < 0.3)
        nodes.append(encode(1, b"".join(fields)))
    if random.random() < 0.5:
        random.shuffle(nodes)
    return names, b"".join(nodes)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_whole_in_part_and_damaged(seed, tmp_path):
    random = Random(seed)
    names, content = random_graph(random, random.choice([2, 30, 300]))
    (whole := tmp_path / "whole.pb").write_bytes(content)
    place = random.randrange(min(len(content), 3000))
    (damaged := tmp_path / "damaged.pb").write_bytes(
        content[:place] + random.randbytes(1) + content[place + 1 :]
    )
    part = {"feeds": (random.choice(names),), "fetches": tuple(random.sample(names, 2))}

    def outcomes():
        return outcome(whole), outcome(whole, **part), outcome(damaged)

    expected = outcomes()
    with in_bulk():
        (graph,) = read_model(str(whole), bulk=True)[1]
        assert not isinstance(graph.nodes, list)
        assert outcomes() == expected
    assert list(graph.nodes) == read_model(str(whole))[1][0].nodes


def test_real_models(shared):
    models = [
        *(shared / "zoo").glob("*/model*"),
        *(shared / "models").glob("*/*"),
        *EXAMPLES.glob("*.pb*"),
    ]
    expected = [outcome(path) for path in models]
    with in_bulk():
        assert [outcome(path) for path in models] == expected
