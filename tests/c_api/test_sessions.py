"""Options of sessions and of runs, and pins to absent devices, against the official library."""

import numpy as np
import pytest

from tests.c_api import models
from tests.c_api.client import Request
from tests.c_api.comparing import assert_same, both
from tests.c_api.models import pinned, pinned_branch

pytestmark = pytest.mark.slow

SOFT = "allow_soft_placement: true "
OPTIMIZER = "graph_options {{ optimizer_options {{ {} }} }}".format
CONFIGS = [
    OPTIMIZER("do_function_inlining: true"),
    OPTIMIZER("opt_level: L0"),
    OPTIMIZER("opt_level: L0 do_constant_folding: true do_common_subexpression_elimination: true"),
    OPTIMIZER("max_folded_constant_in_bytes: 1"),
    OPTIMIZER("global_jit_level: ON_2 cpu_global_jit: true"),
    "graph_options { place_pruned_graph: true }",
    "graph_options { infer_shapes: true enable_recv_scheduling: true timeline_step: 1 }",
    "graph_options { build_cost_model: 1 }",
    "graph_options { rewrite_options { disable_meta_optimizer: true } }",
    "graph_options { rewrite_options { constant_folding: OFF remapping: OFF } }",
    "log_device_placement: true",
    "intra_op_parallelism_threads: 1 inter_op_parallelism_threads: 1",
    "inter_op_parallelism_threads: -1",
    "use_per_session_threads: true isolate_session_state: true",
    'session_inter_op_thread_pool { num_threads: 2 global_name: "pool" }',
    "operation_timeout_in_ms: 100000",
    'device_count { key: "GPU" value: 0 } device_count { key: "CPU" value: 3 }',
    'device_count { key: "CPU" value: 0 }',
    "gpu_options { allow_growth: true per_process_gpu_memory_fraction: 0.5 }",
    'experimental { executor_type: "SINGLE_THREADED_EXECUTOR" }',
    'experimental { executor_type: "no such executor" }',
    "experimental { disable_functional_ops_lowering: true }",
    "experimental { optimize_for_static_graph: true disable_output_partition_graphs: true }",
    "experimental { use_numa_affinity: true disable_thread_spinning: true }",
    'experimental { session_metadata { name: "model" version: 1 } }',
]
RUN_OPTIONS = [
    "trace_level: SOFTWARE_TRACE",
    "trace_level: FULL_TRACE",
    "output_partition_graphs: true",
    "report_tensor_allocations_upon_oom: true",
    "timeout_in_ms: 100000",
    "inter_op_thread_pool: -1",
    "inter_op_thread_pool: 5",
    "experimental { use_run_handler_pool: true }",
]


def function(tf, body):
    return tf.function(body, autograph=False)


def pin_an_unused_node(tf, x, flag):
    pinned(tf, x)
    return x


def pin_a_call(tf, x, flag):
    with tf.device("/gpu:0"):
        return function(tf, lambda: x * 2)()


def pin_only_the_reader_of_a_variable(tf, x, flag):
    with tf.device("/cpu:0"):
        variable = tf.Variable(1.0)
    with tf.device("/gpu:0"):
        tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=tf.float32)
    return x


PINS = {
    "a node": lambda tf, x, flag: pinned(tf, x),
    "an unused node": pin_an_unused_node,
    "a branch": pinned_branch,
    "a call": pin_a_call,
    "the reader of a variable": pin_only_the_reader_of_a_variable,
    "in a function": lambda tf, x, flag: function(tf, pinned)(tf, x),
    "in a nested function": lambda tf, x, flag: function(tf, lambda: function(tf, pinned)(tf, x))(),
    "a branch in a function": lambda tf, x, flag: function(tf, pinned_branch)(tf, x, flag),
    "to a second CPU": lambda tf, x, flag: function(tf, pinned)(tf, x, "/cpu:1"),
    "to another job": lambda tf, x, flag: function(tf, pinned)(tf, x, "/job:worker"),
}


@pytest.fixture(scope="module")
def compared(library, official, saved_models, tf):
    from google.protobuf.text_format import Parse

    def request(*what, config="", run_options=""):
        return Request(
            *what,
            config=Parse(config, tf.compat.v1.ConfigProto()).SerializeToString(),
            run_options=Parse(run_options, tf.compat.v1.RunOptions()).SerializeToString(),
        )

    def graph(body):
        return models.graph(tf, body), models.GRAPH_FEEDS, ("y",)

    feeds = {"serving_default_x": np.float32([1, 2])}
    subjects = {
        "SavedModel": (str(saved_models / "tf2"), feeds, ("StatefulPartitionedCall",)),
        "graph": graph(models.every_pin),
    }
    requests = {}
    for name, what in subjects.items():
        requests |= {(name, text): request(*what, config=SOFT + text) for text in CONFIGS}
        requests |= {(name, t): request(*what, config=SOFT, run_options=t) for t in RUN_OPTIONS}
    for name, body in PINS.items():
        requests |= {(name, text): request(*graph(body), config=text) for text in ("", SOFT)}
    second_cpu = graph(lambda tf, x, flag: pinned(tf, x, "/cpu:1"))
    requests["two CPUs"] = request(*second_cpu, config='device_count { key: "CPU" value: 2 }')
    return both(library, official, requests)


@pytest.mark.parametrize("options", [*CONFIGS, *RUN_OPTIONS])
@pytest.mark.parametrize("subject", ["SavedModel", "graph"])
def test_an_option_has_the_official_outcome(compared, subject, options, tf):
    ours, theirs = compared[subject, options]
    assert_same(ours, theirs)
    found, expected = (tf.compat.v1.RunMetadata.FromString(o.metadata) for o in (ours, theirs))
    assert [f.name for f, _ in found.ListFields()] == [f.name for f, _ in expected.ListFields()]


@pytest.mark.parametrize("config", ["", SOFT], ids=["strict", "soft"])
@pytest.mark.parametrize("pin", PINS)
def test_a_pin_to_an_absent_device_has_the_official_outcome(compared, pin, config):
    assert_same(*compared[pin, config])


def test_tensors_pass_between_two_cpu_devices(compared):
    ours, theirs = compared["two CPUs"]
    assert_same(ours, theirs)
    assert ours.outputs[0].tolist() == [2, 8]
