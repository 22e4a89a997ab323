import csv
import json
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from inspector.devices.check import check_many
from inspector.devices.compare import compare
from inspector.devices.requirements.expressions import parse_requirement
from inspector.report.export import export
from tests.devices.lab import HOSTILE, h200, snapshot


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("kind", ["compare", "check"])
def test_a_hostile_name_stays_text_in_every_format(tmp_path, kind):
    hostile = replace(h200(), name=HOSTILE, extensions=[HOSTILE], properties={HOSTILE: HOSTILE})
    if kind == "compare":
        report = compare([hostile, h200()])
    else:
        report = check_many([snapshot(HOSTILE, hostile)], {"b": HOSTILE}, [parse_requirement("name~x")])
    for suffix in ("html", "csv", "json"):
        export(report, tmp_path / f"r.{suffix}")

    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert HOSTILE in page.text
    assert not page.tags & {"img", "onerror", "script", "link", "src"}
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert f"'{HOSTILE}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert json.loads((tmp_path / "r.json").read_bytes())["kind"] == kind
