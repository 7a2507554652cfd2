"""`--op`: ops that the client runs by itself, and that no model has."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver import InputError, Workload, dtypes, make_plan, resolve
from resolver.builder.compile.units import Select, registering_units
from resolver.index import bundled_index
from resolver.model import read_needs
from resolver.model.requested import RequestedOp, parse_op
from resolver.plan import Origin
from tests.support import EXAMPLES, node, run, run_json, write_graph

KERNELS = "//tensorflow/core/kernels:"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("requested") / "model.pbtxt"
    return write_graph(path, node("x", "Placeholder", dtype="DT_FLOAT"))


def plan_of(*ops, models=(), **options):
    return resolve(models, tf="2.14", workload=Workload(ops=ops), **options)


def requested(plan):
    return [p for p in plan.provisions if p.origin is Origin.REQUESTED]


def types_of(*ops):
    return [dtypes.describe(p.need.types) for p in requested(plan_of(*ops))]


@pytest.mark.parametrize(
    "text",
    [
        "Shape:T=float,out_type=int64",
        "Shape:out_type=int64,T=float32",
        " Shape : T = DT_FLOAT, out_type = DT_INT64, ",
        "Shape:T=TF_FLOAT,out_type=tf.int64",
        "Shape:T=[Float],out_type=int64,T=float",
    ],
)
def test_every_spelling_means_the_same(text):
    assert types_of(text) == ["T=DT_FLOAT, out_type=DT_INT64"]


@given(
    st.dictionaries(
        st.sampled_from(["T", "Tidx", "out_type"]),
        st.lists(st.sampled_from(dtypes.BY_NUMBER[1:]), min_size=1, unique=True).map(tuple),
    )
)
def test_a_request_reads_back_from_its_text(types):
    assert parse_op(str(RequestedOp("Text>Op", types))) == RequestedOp("Text>Op", types)


def test_an_attribute_that_is_left_out_takes_its_default_or_else_every_dtype():
    assert types_of("Shape:T=float") == ["T=DT_FLOAT, out_type=DT_INT32"]
    filled = types_of("Fill:index_type=int64")
    assert {"T=DT_STRING, index_type=DT_INT64", "T=DT_HALF, index_type=DT_INT64"} < set(filled)
    assert not any("index_type=DT_INT32" in each for each in filled)


def test_several_dtypes_are_a_choice_or_a_list():
    assert types_of("Neg:T=float,int64") == ["T=DT_FLOAT", "T=DT_INT64"]
    assert types_of("StringFormat:T=[DT_INT64, DT_FLOAT]") == ["T=[DT_INT64, DT_FLOAT]"]


@pytest.mark.parametrize("op", ["Fill", "Shape", "Sum", "MaxPool", "GatherV2", "DecodeJpeg"])
def test_a_name_alone_gives_every_kernel_that_tensorflow_registers(tf, op):
    from tensorflow.python.framework import kernels

    def signature(constraints):
        return frozenset((name, frozenset(values)) for name, values in constraints)

    registered = {
        signature(
            (each.name, map(dtypes.from_number, each.allowed_values.list.type))
            for each in kernel.constraint
        )
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "CPU" and not kernel.label
    }
    definition = bundled_index("2.14").op(op)
    allowed = {
        name: set(attr.allowed or dtypes.BY_NUMBER) for name, attr in definition.attrs.items()
    }
    usable = {each for each in registered if all(values & allowed[name] for name, values in each)}
    assert {signature(p.kernel.constraints.items()) for p in requested(plan_of(op))} == usable


def test_dtypes_that_a_kernel_chooses_as_it_runs_are_compiled():
    def compiled(text):
        plan = plan_of(text)
        units = registering_units(plan.index, plan.provisions, Select.TYPES)
        return next(unit.types for unit in units if unit.kernels)

    assert {"DT_FLOAT", "DT_STRING", "DT_UINT8"} < compiled("Transpose")
    assert compiled("Shape:T=half") == {"DT_HALF", "DT_INT32"}
    assert {"DstT=DT_FLOAT, SrcT=DT_UINT8", "DstT=DT_BOOL, SrcT=DT_HALF"} < set(types_of("Cast"))


def test_they_stay_when_the_plan_is_made_again(model):
    plan = plan_of("Erf:T=double", models=model)
    assert [p.need.op for p in requested(make_plan(plan.needs, bundled_index("1.15")))] == ["Erf"]
    # --optimize reads its copies of the models with the workloads of the originals.
    again = resolve(model, tf="2.14", workload=plan.needs.models[0].workload)
    assert requested(again) == requested(plan)
    own = {str(model): Workload(ops=("Qr",))}
    assert read_needs(model, "cpu", Workload(ops=("Lu",)), own).op_names == [
        "Lu",
        "Placeholder",
        "Qr",
    ]


def test_the_ops_that_replace_a_requested_one_come_with_it(model):
    plan = plan_of("AccumulateNV2:T=float", models=model)
    assert "TemporaryVariable" in {p.need.op for p in plan.provisions}


def test_a_gpu_gets_its_own_kernel():
    assert {p.device for p in requested(plan_of("Neg:T=float", device="gpu"))} == {"CPU", "GPU"}


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("", "not the name of an op", "NAME:ATTR=TYPE"),
        ("Shape,Fill", "not the name of an op", "Repeat --op"),
        ("Shape:float", "names no attribute", "Shape:T=float"),
        ("Shape:T=flaot", "'flaot' is not a dtype", "Did you mean float"),
        ("Shape:T=", "is not a dtype", "Use one of: float, double"),
        ("Conv2D:data_format=NHWC", "'NHWC' is not a dtype", "Leave out the attributes"),
        ("Shape:t=float", "no type attribute 't'", "T, out_type"),
        ("ReadFile:T=string", "no type attribute 'T'", "write --op ReadFile"),
    ],
)
def test_a_mistake_is_refused_with_the_next_step(text, message, hint):
    with pytest.raises(InputError, match=message) as error:
        plan_of(text)
    assert hint in error.value.hint


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("Fil", "missing-op-def", "Did you mean --op Fill?"),
        ("decode_jpeg:T=float", "missing-op-def", "Did you mean --op DecodeJpeg?"),
        ("Zzzz", "missing-op-def", "resolver kernels"),
        ("NormalizeUTF8", "missing-op-def", "tensorflow-text"),
        ("MaxPool3D:T=float,half", "type-mismatch", "DT_BFLOAT16, DT_FLOAT"),
        ("CudnnRNN", "device-mismatch", "GPU"),
        ("PyFunc", "python-only", "Python"),
    ],
)
def test_what_no_kernel_serves_is_a_gap(text, kind, words):
    (gap,) = plan_of(text).gaps
    assert (gap.kind, words in f"{gap.message} {gap.advice}") == (kind, True)


def test_the_commands_that_print_a_plan(model, tmp_path):
    flags = (model, "--op", "Qr:T=float")
    code, document = run_json("ops-to-targets", *flags)
    target = next(
        each for each in document["targets"] if each["role"] == "kernel" and "Qr" in each["ops"]
    )
    assert (code, target["inserted"]) == (0, [])
    assert [each["origin"] for each in run_json("why", "Qr", *flags)[1]["chains"]] == ["requested"]
    assert run_json("ops", *flags)[1]["requested"] == [{"op": "Qr", "types": {"T": ["DT_FLOAT"]}}]
    assert "QrOp<float>" in run("header", *flags).stdout
    (tmp_path / "list").write_text("Neg")
    listed = run("header", tmp_path / "list", "--proto_fileformat", "ops_list", *flags[1:])
    assert "QrOp<float>" in listed.stdout and "QrOp<double>" not in listed.stdout


def test_releases_are_judged_by_them(model):
    assert run_json("requires", model, "--op", "DisableCopyOnRead")[1]["release"] == "2.10"
    code, document = run_json("check", model, "--op", "DisableCopyOnRead", "--release", "2.9")
    assert (code, [each["op"] for each in document["missing"]]) == (1, ["DisableCopyOnRead"])


def test_the_patch_that_check_suggests_adds_them(model, tmp_path):
    build = tmp_path / "BUILD"
    build.write_bytes((EXAMPLES / "native_client/BUILD").read_bytes())
    flags = (model, "--build", build, "--tf", "1.15", "--op", "Mfcc", "--op", "Lu:T=float")
    checked = run("check", *flags)
    assert (checked.returncode, "--op Lu:T=float" in checked.stdout) == (1, True)
    assert run("patch", *flags, "--prune", "--write").returncode == 0
    assert KERNELS + "mfcc_op" in build.read_text()
    assert run("check", *flags).returncode == 0
