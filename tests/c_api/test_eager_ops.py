"""A library runs the ops of `--op` eagerly, and names the flag for those that it lacks."""

import json
import os
import subprocess

import pytest

from resolver.explain import explain_text
from tests.support import node, run, write_graph

pytestmark = [pytest.mark.slow, pytest.mark.extended]

# It runs one op on a scalar 4 of a dtype, and prints the first number of the result or the error.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "tensorflow/c/eager/c_api.h"
int main(int count, char** words) {
  TF_Status* status = TF_NewStatus();
  TFE_Context* context = TFE_NewContext(TFE_NewContextOptions(), status);
  TF_DataType dtype = atoi(words[2]);
  TF_Tensor* input = TF_AllocateTensor(dtype, NULL, 0, TF_DataTypeSize(dtype));
  if (dtype == TF_FLOAT) *(float*)TF_TensorData(input) = 4;
  else *(double*)TF_TensorData(input) = 4;
  TFE_Op* op = TFE_NewOp(context, words[1], status);
  TFE_TensorHandle* output;
  if (op) {
    TFE_OpAddInput(op, TFE_NewTensorHandle(input, status), status);
    if (count > 3) TFE_OpSetAttrType(op, "DstT", atoi(words[3]));
    TFE_Execute(op, &output, &(int){1}, status);
  }
  if (TF_GetCode(status) != TF_OK) return puts(TF_Message(status)), 1;
  printf("%g", *(float*)TF_TensorData(TFE_TensorHandleResolve(output, status)));
}
"""
FLOAT, DOUBLE, INT32 = 1, 2, 3


@pytest.fixture(scope="module")
def dist(static_bench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("eager_ops")
    model = write_graph(
        folder / "model.pbtxt",
        node("x", "Placeholder", dtype="DT_FLOAT", shape="shape { dim { size: 2 } }"),
        node("y", "Neg", "x", T="DT_FLOAT"),
    )
    ops = ("--op", "Sqrt:T=float", "--op", "Cast:SrcT=double,DstT=float")
    flags = ("--eager", "--optimize", "--fetch", "y", "--out", folder / "dist")
    result = run("build", model, *ops, *flags, env=static_bench.environment)
    assert result.returncode == 0, result.stderr
    return folder / "dist"


@pytest.fixture(scope="module")
def execute(dist):
    source, program = dist.with_name("execute.c"), dist.with_name("execute")
    source.write_text(PROGRAM)
    flags = (f"-I{dist}/include", f"-L{dist}/lib", "-ltensorflow")
    subprocess.run(["cc", source, *flags, "-o", program], check=True)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(dist / "lib")}
    return lambda *words: subprocess.run(
        [program, *map(str, words)], env=environment, capture_output=True, text=True
    ).stdout.strip()


def test_the_requested_ops_run_although_the_model_was_optimized(dist, execute):
    assert (execute("Sqrt", FLOAT), execute("Cast", DOUBLE, FLOAT)) == ("2", "4")
    assert json.loads((dist / "manifest.json").read_text())["ops"]["Sqrt"] == ["T=DT_FLOAT"]


@pytest.mark.parametrize(
    ("call", "flag", "explained"),
    [
        (("Erfc", FLOAT), "--op Erfc", "--op Erfc"),
        (("Sqrt", DOUBLE), "--op Sqrt:T=DT_DOUBLE", "--op Sqrt:T=double"),
        (("Cast", FLOAT, INT32), "--op Cast:SrcT=float,DstT=int32", "DstT=int32,SrcT=float"),
    ],
)
def test_an_error_ends_with_the_flag_that_mends_it(execute, call, flag, explained):
    message = execute(*call)
    assert message.endswith(f"resolver build MODEL... --eager --optimize --out DIR {flag}")
    (finding,) = explain_text(message)
    assert (finding.op, finding.runtime) == (call[0], "resolver")
    assert explained in finding.advice
