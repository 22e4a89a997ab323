"""The rules on whole kernels: the labelled cases, the variants, and the manual's own examples."""

import re
import tomllib
from pathlib import Path

import pytest

from inspector.api.build import build
from inspector.checks.manual import manual
from inspector.checks.rules import RULES
from inspector.demos.definitions import all_demos
from inspector.frontend.nodes import declared_name, descendants
from inspector.frontend.tree import Tree
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.source import Source, language_of

HERE = Path(__file__).parent
CASES = {
    path.parent: tomllib.loads(path.read_text()) for path in sorted(HERE.parent.glob("cases/*/case.toml"))
}
VARIANTS = sorted((HERE / "variants").iterdir())
CODES = {
    "cl-barrier-wrong-fence-flag": "barrier-fence-flag",
    "cl-counter-reset-in-kernel": "counter-reset-in-launch",
    "cl-plain-add-one-address": "plain-update",
    "cl-poll-plain-flag": "plain-poll",
    "cl-return-before-barrier": "divergent-barrier",
    "cl-spin-lock-simt": "lockstep-deadlock",
    "cl-unlock-without-fence": "unlock-without-fence",
    "cuda-fund-growth": "nan-retry-loop",
    "cuda-gc-content": "uninitialised-shared",
    "cuda-letter-swap": "missing-barrier",
    "cuda-loudest-bin": "divergent-barrier",
    "cuda-market-share": "grid-barrier",
    "cuda-route-relax": "check-then-act",
    "cuda-running-mean": "lock-without-fence",
    "cuda-seat-booking": "lock-not-released",
    "cuda-stack-exposures": "barrier-while-locked",
}


def marked(text):
    lines = enumerate(text.split("\n"), 1)
    return [(number, code) for number, line in lines for code in line.partition("// <- ")[2].split()]


def device_of(text):
    named = re.search(r"sm_\d+", text.partition("\n")[0])
    return named and named[0]


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_a_case_gets_its_finding_and_its_twin_none(warnings, case):
    label = CASES[case]
    for path in case.glob("*.c[ul]"):
        found = warnings(path.read_text(), label.get("target"), name=path.name)
        if path.stem == "bad" and label["kind"] == "synchronisation":
            assert CODES[case.name] in [code for _, code in found]
            assert all(line in label["lines"] for line, _ in found)
        else:
            assert found == []


@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.name)
def test_variants_are_warned_on_the_marked_lines_only(warnings, path):
    text = path.read_text()
    assert sorted(warnings(text, device_of(text), name=path.name)) == sorted(marked(text))


@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.name)
def test_names_do_not_matter(warnings, path):
    text = path.read_text()
    parsed = Tree.of_text(text, language_of(path.name, text))
    declaring = descendants(parsed.root, ("function_declarator", "init_declarator", "parameter_declaration"))
    names = {parsed.text_of(declared_name(node)) for node in declaring}
    library = {"x", "y", "z", "load", "size", "lock", "unlock", "atomic", "free", "sync", "warp"}
    library |= {name for name in names if name.startswith(("atomic", "__", "if", "while", "LEADER"))}
    renamed = {name: f"n{i}" for i, name in enumerate(sorted(filter(str.isidentifier, names - library)))}
    other = re.sub(r"//.*|#include.*|\w+", lambda word: renamed.get(word[0], word[0]), text)
    assert other != text
    assert sorted(warnings(other, device_of(text), name=path.name)) == sorted(marked(text))


@pytest.mark.slow
@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.name)
def test_every_edit_removes_its_finding_and_the_result_compiles(check, fixed, machine, opencl_device, path):
    text, target = path.read_text(), device_of(path.read_text())
    findings = check(text, target, name=path.name)
    assert any(finding.edits for finding in findings)
    text = fixed(text, target, name=path.name)
    remaining = check(text, target, name=path.name)
    assert sorted(f.code for f in remaining) == sorted(f.code for f in findings if not f.edits)

    source = Source(name=path.name, text=text, api=language_of(path.name, text))
    device = catalogue.find(target) if target else opencl_device
    built = build(source, device, machine, BuildSettings(options=[] if target else ["-cl-std=CL3.0"]))
    assert built.ok, built.log


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_the_manuals_example_is_true(check, rule):
    line = next(number for number, text in enumerate(rule.wrong.split("\n"), 1) if "// <-" in text)
    (finding,) = check(rule.wrong, rule.example_device)
    assert (finding.line, finding.code, finding.severity) == (line, rule.code, "warning")
    assert finding.explanation
    assert finding.fix
    assert bool(finding.edits) == bool(rule.mechanical_fix)
    assert check(rule.right, rule.example_device) == []


def test_rules_name_demos_that_exist():
    assert {rule.demo for rule in RULES} - {None} <= {demo.name for demo in all_demos()}


def test_the_manual_is_current():
    assert (HERE.parents[1] / "docs" / "rules.md").read_text(encoding="utf-8") == manual()


@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.name)
def test_every_other_line_that_a_finding_names_is_a_related_place(check, path):
    text = path.read_text()
    for finding in check(text, device_of(text), name=path.name):
        named = re.findall(r"\bline (\d+)", f"{finding.message} {finding.explanation} {finding.fix}")
        assert set(map(int, named)) <= {finding.line, *(place.line for place in finding.related)}
        assert (finding.end_line, finding.end_column) > (finding.line, finding.column)


def test_only_the_interpreter_walks_the_syntax_tree():
    package = HERE.parents[1] / "inspector" / "checks"
    walking = re.compile(
        r"tree_sitter|frontend(?:\.| import )walk|node\.type\b"
        r"|\.(?:parent|(?:named_)?child\w*|(?:start|end)_(?:byte|point)|\w+_sibling)\b"
    )
    outside = [path for path in package.rglob("*.py") if path.parent.name != "interpreter"]
    assert outside
    assert [path.name for path in outside if walking.search(path.read_text(encoding="utf-8"))] == []
