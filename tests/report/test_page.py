"""The page, in headless Chromium."""

import html
import itertools
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from resolver.builder.report import write_page
from resolver.builder.report.items import Use
from tests.support import unavailable

HOSTILE = '</script><img src=x onerror="document.title=1">{{ 7*7 }}<!--\u2028'
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

# Acts as a reader would, and leaves what it saw where --dump-dom prints it.
READER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const box = (name) => all(".box").find((each) => each.dataset.name.endsWith(name));
const text = (id) => document.getElementById(id).innerText;
const rows = () => all("tbody tr:not([hidden])").map((row) => row.cells[2].innerText);
const boxes = () => all(".box").map((each) => ({
  name: each.dataset.name, leaf: !each.matches(".parent"), ...each.getBoundingClientRect().toJSON(),
}));
const seen = { header: document.querySelector("header").innerText, boxes: boxes() };
seen.map = document.getElementById("treemap").getBoundingClientRect().toJSON();
box("cwise_op").click();
seen.details = text("details");
all("#trail button")[0].click();
box(":strided_slice_op").click();
Object.assign(seen, { trail: text("trail"), zoomed: boxes() });
all("#trail button")[0].click();
seen.back = boxes();
document.querySelector("[data-sort=seconds]").click();
seen.slowest = rows()[0];
Object.assign(all("#filter")[0], { value: " STRIDED " }).dispatchEvent(new Event("input"));
seen.filtered = rows();
seen.foreign = all("img, link, iframe, [src], [href]").length;
seen.requests = performance.getEntriesByType("resource").length;
document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen);
</script>"""


@pytest.fixture(scope="module")
def report(link):
    report = link("bfd")
    first = replace(report.items[0], uses=(*report.items[0].uses, Use(HOSTILE, "", (HOSTILE,))))
    return replace(report, models=(HOSTILE + "\udcff",), items=(first, *report.items[1:]))


@pytest.fixture(scope="module")
def seen(report, tmp_path_factory):
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        unavailable("Chromium is not installed")
    folder = tmp_path_factory.mktemp("page")
    write_page(report, page := folder / "a report.html")
    page.write_text(page.read_text().replace("</body>", READER + "</body>"))
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    command = [
        browser,
        "--headless",
        "--no-first-run",
        *(f"--disable-{name}" for name in quiet),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={folder / 'profile'}",
        "--window-size=1400,1000",
        "--dump-dom",
        page.as_uri(),
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    output = re.search(r"<output>(.*)</output>", result.stdout, re.DOTALL)
    assert output, result.stderr
    return json.loads(html.unescape(output[1]))


def area(box):
    return box["width"] * box["height"]


def overlap(one, other):
    width = min(one["right"], other["right"]) - max(one["left"], other["left"])
    height = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
    return min(width, height) > 0.1


def test_the_header_gives_the_size_before_and_after(seen, report):
    assert f"{report.size:,} bytes; 1.50 MB less than" in seen["header"]


def test_areas_are_proportional_to_bytes(seen, report):
    boxes = {box["name"]: box for box in seen["boxes"]}
    for group in {item.group for item in report.items}:
        share = sum(item.size for item in report.items if item.group is group) / report.size
        assert area(boxes[group.value]) / area(seen["map"]) == pytest.approx(share, abs=0.001)
    leaves = [box for box in seen["boxes"] if box["leaf"]]
    assert not any(itertools.starmap(overlap, itertools.combinations(leaves, 2)))


def test_a_click_shows_the_ops_the_nodes_and_the_compile_time(seen, report):
    for part in ("Log T=DT_FLOAT", report.items[0].uses[0].why[0], "Compile time: 7.3 s"):
        assert part in seen["details"]


def test_a_target_opens_into_its_files_and_the_trail_leads_back(seen):
    assert seen["trail"].endswith("Kernels / //tensorflow/core/kernels:strided_slice_op")
    larger, smaller = seen["zoomed"]
    assert larger["name"].endswith("/strided_slice_op.cc")
    assert area(larger) / area(smaller) == pytest.approx(8 / 7, rel=0.01)
    assert seen["back"] == seen["boxes"]


def test_the_table_sorts_and_filters(seen):
    assert seen["slowest"] == "native_client/deepspeech.cc"
    names = [row.rpartition("/")[2] for row in seen["filtered"]]
    assert names == ["strided_slice_op.cc", "strided_slice_op_inst_0.cc"]


def test_names_stay_text_and_nothing_is_loaded(seen):
    assert HOSTILE[:-1] in seen["details"] and HOSTILE[:-1] in seen["header"]
    assert (seen["foreign"], seen["requests"]) == (0, 0)
