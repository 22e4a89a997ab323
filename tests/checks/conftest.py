import pytest

from inspector.checks.analysis import Analysis
from inspector.frontend.rewriting import patched
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.model.source import Source, language_of


@pytest.fixture(scope="session")
def check():
    """Checks a text for a catalogue device. OpenCL needs none."""

    def run(text, device="sm_80", *, name="kernel", headers=None, options=(), fragment=False, **settings):
        source = Source(name=name, text=text, api=language_of(name, text), headers=headers or {})
        target = catalogue.find(device) if device and (source.api == "cuda" or device[:3] != "sm_") else None
        unit = TranslationUnit(source, Target(source.api, target, options), fragment=fragment)
        return Analysis(unit).findings(**settings)

    return run


@pytest.fixture(scope="session")
def warnings(check):
    """The lines and codes of what is not a mere note."""

    def run(*arguments, **settings):
        return [(f.line, f.code) for f in check(*arguments, **settings) if f.severity != "note"]

    return run


@pytest.fixture(scope="session")
def fixed(check):
    """The text once no edit is left. Each pass makes all the edits that do not overlap."""

    def run(text, *arguments, passes=4, **settings):
        for _ in range(passes):
            edits = []
            for finding in check(text, *arguments, **settings):
                together = list(dict.fromkeys([*edits, *finding.edits]))
                edits = edits if patched(text, together) is None else together
            if not edits:
                break
            text = patched(text, edits)
        return text

    return run
