"""Function libraries: calls, placeholders and the device's choice of implementation."""

from resolver.model import read_needs
from tests.support import function, node, write_graph


def live(path, device="cpu"):
    items = read_needs(path, device).items
    return {(n.op, *n.types.values()) for n in items if not n.dormant}


def test_placeholders_are_resolved_through_nested_calls(tmp_path):
    path = write_graph(
        tmp_path / "g",
        node("a", "outer", T="DT_INT64"),
        node("b", "While", body='func { name: "outer" attr { key: "T" value { type: DT_HALF } } }'),
        function("outer", node("call", "inner", U='placeholder: "T"')),
        function("inner", node("m", "Mul", T='placeholder: "U"')),
    )
    assert live(path) == {("While",), ("Mul", "DT_INT64"), ("Mul", "DT_HALF")}
    assert read_needs(path).op_names == ["Mul", "While"]


def test_recursion_ends(tmp_path):
    path = write_graph(
        tmp_path / "g", node("a", "f"), function("f", node("b", "f"), node("c", "Neg"))
    )
    assert live(path) == {("Neg",)}


def test_an_uncalled_function_is_listed_but_not_needed(tmp_path):
    path = write_graph(tmp_path / "g", node("a", "NoOp"), function("f", node("p", "PyFunc")))
    assert live(path) == {("NoOp",)}
    assert read_needs(path).op_names == ["NoOp", "PyFunc"]


def test_each_device_runs_the_implementation_that_prefers_it(tmp_path):
    library = (
        function("cpu", node("a", "Tanh"), api_implements="rnn", api_preferred_device="CPU"),
        function("gpu", node("a", "CudnnRNN"), api_implements="rnn", api_preferred_device="GPU"),
    )
    for called in ("cpu", "gpu"):
        path = write_graph(tmp_path / "g", node("call", called), *library)
        assert live(path, "cpu") == {("Tanh",)}
        assert live(path, "gpu") == {("CudnnRNN",)}


def test_a_gpu_function_with_no_rival_runs_anyway(tmp_path):
    only = function("gpu", node("a", "CudnnRNN"), api_implements="rnn", api_preferred_device="GPU")
    assert live(write_graph(tmp_path / "g", node("call", "gpu"), only)) == {("CudnnRNN",)}


def test_a_gradient_function_runs_only_for_symbolic_gradient(tmp_path):
    library = (
        function("f", node("a", "Exp")),
        function("df", node("a", "Neg")),
        'library { gradient { function_name: "f" gradient_func: "df" } }',
    )
    assert ("Neg",) not in live(write_graph(tmp_path / "g", node("x", "f"), *library))
    gradient = node("x", "SymbolicGradient", f='func { name: "f" }')
    assert ("Neg",) in live(write_graph(tmp_path / "g", gradient, *library))


def test_constant_subgraphs_are_found_in_any_order_and_cycles_are_not_constant(tmp_path):
    path = write_graph(
        tmp_path / "g",
        node("late", "Exp", "early"),
        node("early", "Neg", "c:0", "^x"),
        node("c", "Const"),
        node("x", "Placeholder"),
        node("sum", "Add", "late", "x"),
        node("loop", "Merge", "c", "next"),
        node("next", "NextIteration", "loop"),
    )
    through = {n.op: n.constant_through for n in read_needs(path).items if n.constant_through}
    assert through == {"Const": {"Const"}, "Neg": {"Const", "Neg"}, "Exp": {"Const", "Neg", "Exp"}}
