"""The parts of native/ that parse or index data, under AddressSanitizer and UBSan."""

import base64
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from resolver.builder.toolchain.compilers import system_compiler
from resolver.builder.verify.runner import Runner
from resolver.builder.verify.worker.protocol import RunnerError
from tests.native.sanitized import COMPILER, SANITIZERS, SERVER, Program
from tests.support import ROOT

NATIVE = ROOT / "native"
# Pairs of a position and a byte to put there.
damage = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=3)
repetitive = st.lists(st.tuples(st.binary(max_size=80), st.integers(1, 60)), max_size=8).map(
    lambda runs: b"".join(text * count for text, count in runs)
)


@pytest.fixture(scope="module")
def wheel(tf):
    return Path(tf.__file__).parent


@pytest.fixture(scope="module")
def program(wheel, tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "program"
    sources = [SERVER, SERVER.with_name("entry_points.cc")]
    sources += [NATIVE / "static/checksum.cc", NATIVE / "static/fft.cc"]
    # NDEBUG must be as in the wheel, since it changes the layout of some classes.
    flags = ["-O0", "-DNDEBUG", f"-I{NATIVE}", f"-isystem{wheel}/include"]
    library = [f"-L{wheel}", f"-Wl,-rpath,{wheel}", "-l:libtensorflow_framework.so.2"]
    subprocess.run([*COMPILER, *flags, *sources, *library, "-o", path], check=True)
    yield (program := Program(path))
    program.close()


def damaged(data, changes, cut):
    data = bytearray(data)
    for position, byte in changes:
        data[position % len(data)] = byte
    return bytes(data[:cut])


def compressed(program, data):
    block = np.zeros(2 * len(data) + 32, np.uint8)
    return block[: program.call("reference_compress", data, len(data), block)].tobytes()


def uncompressed(program, function, block, length):
    output = np.zeros(length, np.uint8)
    return output.tobytes() if program.call(function, block, len(block), output) else None


def demangled(program, name):
    """What our demangler makes of a name, and what libstdc++'s does."""
    text = np.zeros(1000, np.uint8)
    return [
        text[: program.call(function, name + b"\0", len(name), text, text.size)].tobytes().decode()
        for function in ("demangle", "reference_demangle")
    ]


@pytest.mark.parametrize(
    "name",
    [
        *"abcdfhijlmstvxy",
        "3Foo",
        "St9bad_alloc",
        "NSt3__112system_errorE",
        "N10tensorflow3VarE",
        "N10tensorflow4data12_GLOBAL__N_121DatasetVariantWrapperE",
    ],
)
def test_the_name_of_a_plain_type_is_demangled(program, name):
    ours, theirs = demangled(program, name.encode())
    assert ours == theirs != ""


@given(st.lists(st.sampled_from(["N", "E", "St", "3Foo", "1E", "I", "f", "0", "2", "9" * 20])))
@example(["N", "3Foo", "3Foo", "I", "f", "E", "E"])
def test_any_other_name_is_demangled_rightly_or_not_at_all(program, parts):
    ours, theirs = demangled(program, "".join(parts).encode())
    assert ours in ("", theirs)


@given(repetitive)
def test_the_snappy_decoder_restores_what_snappy_compressed(program, data):
    block = compressed(program, data)
    assert program.call("uncompressed_length", block, len(block)) == len(data)
    assert uncompressed(program, "uncompress_block", block, len(data)) == data


@given(repetitive, damage, st.none() | st.integers(0, 99))
def test_the_snappy_decoder_judges_a_damaged_block_as_snappy_does(program, data, changes, cut):
    block = damaged(compressed(program, data), changes, cut)
    length = program.call("uncompressed_length", block, len(block))
    if length < 1 << 22:
        ours, theirs = (
            uncompressed(program, function, block, max(length, 0))
            for function in ("uncompress_block", "reference_uncompress")
        )
        assert ours == theirs


def crc32c(data):
    state = 0xFFFFFFFF
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state ^ 0xFFFFFFFF


@given(st.binary(max_size=70), st.binary(max_size=70))
def test_the_checksum_is_crc32c_at_any_alignment(program, start, rest):
    assert crc32c(bytes(32)) == 0x8A9136AA, "the example of RFC 3720"
    data = start + rest
    found = program.call("checksum", crc32c(start), data, len(start), len(data))
    assert found == (crc32c(data) if "sse4_2" in Path("/proc/cpuinfo").read_text() else -1)


@pytest.mark.parametrize("size", [2, 4, 8, 64, 512, 4096])
def test_the_fft_is_numpys_in_oouras_layout(program, size):
    data = np.random.default_rng(size).standard_normal(size)
    bins = np.fft.rfft(data)
    expected = bins[:-1].conj().view(np.float64)
    expected[1] = bins[-1].real
    program.call("rdft", size, 1, data)
    np.testing.assert_allclose(data, expected, atol=1e-10)


@given(damage, st.none() | st.integers(0, 250))
@example([], None)
def test_the_saved_model_scanner_stays_inside_a_damaged_file(program, tf, changes, cut):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    model = SavedModel()
    model.meta_graphs.add(meta_info_def={"tags": ["serve", "gpu"]})
    saver = {"filename_tensor_name": "file:0", "restore_op_name": "restore"}
    graph = model.meta_graphs.add(meta_info_def={"tags": ["serve"]}, saver_def=saver)
    graph.signature_def["__saved_model_init_op"].outputs["__saved_model_init_op"].name = "init"
    graph.asset_file_def.add(tensor_info={"name": "asset:0"}, filename="words.txt")
    whole = model.SerializeToString()
    data, text = damaged(whole, changes, cut), np.zeros(200, np.uint8)
    code = program.call("scan_saved_model", data, len(data), text, text.size)
    if data == whole:
        lines = text.tobytes().rstrip(b"\0").decode().splitlines()
        assert (code, lines) == (0, ["file:0", "restore", "init", "asset:0=words.txt"])
    elif not changes:
        assert code in (tf.errors.NOT_FOUND, tf.errors.OUT_OF_RANGE, tf.errors.DATA_LOSS)


def test_the_runner_passes_strings_and_empty_tensors(tf, wheel, tmp_path, monkeypatch):
    monkeypatch.setenv("RESOLVER_CACHE", str(tmp_path / "cache"))
    runner = Runner(replace(system_compiler(), flags=SANITIZERS))
    library = wheel / "libtensorflow_cc.so.2"
    tensors = [
        (tf.string, [3], b"\x00\x02\xc8\x01" + b"ab" + b"c" * 200),
        (tf.float32, [2, 0], b""),
        (tf.int32, [], b"\x07\0\0\0"),
    ]
    with tf.Graph().as_default() as graph:
        for dtype, shape, _ in tensors:
            tf.identity(tf.compat.v1.placeholder(dtype, shape, dtype.name), f"{dtype.name}_out")
    (model := tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    values = {
        dtype.name: {
            "dtype": dtype.as_datatype_enum,
            "shape": shape,
            "data": base64.b64encode(data).decode(),
        }
        for dtype, shape, data in tensors
    }
    step = {
        "feeds": [{"name": name, **value} for name, value in values.items()],
        "fetches": [{"name": f"{name}_out:0"} for name in values],
        "targets": ["int32_out"],
    }
    assert runner.run_in_c_api(library, model, None, [step]) == list(values.values())
    with pytest.raises(RunnerError, match="cut short"):
        runner.call([], [])
