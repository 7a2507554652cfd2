"""Where TensorFlow's mobile configuration differs, our library acts as the desktop's does."""

import ctypes
import multiprocessing

import pytest

from tests.c_api import models
from tests.c_api.client import Client, Request
from tests.c_api.comparing import assert_same, both

pytestmark = pytest.mark.slow


def request_for(tf, body):
    return Request(models.graph(tf, body), models.GRAPH_FEEDS, ("y",))


@pytest.mark.parametrize(
    "body",
    [
        models.local_response_of_huge_values,
        models.division_by_a_denormal,
        models.division_that_overflows,
        models.erf_of_vectors_and_a_remainder,
    ],
)
def test_the_result_is_the_official_librarys(body, library, official, tf):
    ours, theirs = both(library, official, {"run": request_for(tf, body)})["run"]
    assert theirs.stage == "done"
    assert_same(ours, theirs)


def heard_by_a_listener(path, request):
    heard, library = [], ctypes.CDLL(path)
    listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(heard.append)
    library.TF_RegisterLogListener(listener)
    Client(library).run(request)
    return heard


def test_a_log_listener_hears_what_the_model_prints(library, official, tf):
    request = request_for(tf, models.printing)
    for path in (library, official):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(heard_by_a_listener, (str(path), request)) == [b"heard\n"]
