"""`inspector demos`: lists the demos, shows their lessons and sources, and exports the lock."""

from pathlib import Path

import click
from msgspec import Struct

from inspector.cli.options import json_option
from inspector.demos.definitions import Demo, all_demos, find_demo
from inspector.model.device import API_NAMES, Api
from inspector.model.document import Document
from inspector.report.json import print_json
from inspector.report.text.console import console, table


class ListedVariant(Struct, frozen=True):
    name: str
    summary: str
    #: "never", "always" or "in-lockstep".
    broken: str


class ListedDemo(Struct, frozen=True):
    name: str
    apis: list[Api]
    summary: str
    variants: list[ListedVariant]
    lesson: str


class DemoList(Document, frozen=True, kw_only=True, tag="demos"):
    demos: list[ListedDemo]
    #: The files that --export-lock wrote.
    exported: list[str] = []


@click.command()
@click.argument("names", metavar="[DEMO]...", nargs=-1)
@click.option("--source", "api", type=click.Choice(list(API_NAMES)), help="Print one demo's source.")
@click.option(
    "--export-lock",
    "destination",
    metavar="PATH",
    type=click.Path(path_type=Path, readable=False),
    help="Write the lock to take home: to a .cuh or .cl file, or both into a folder.",
)
@json_option
def command(names: tuple[str, ...], api: Api | None, destination: Path | None, as_json: bool) -> None:
    """List the demos of locks and atomics, or show a demo's variants and lesson."""
    demos = [find_demo(name) for name in names] or all_demos()
    if api:
        if len(names) != 1 or as_json or destination:
            raise click.UsageError("--source takes one demo and no other option: demos counter --source cuda")
        click.echo(demos[0].standalone_source(api).text, nl=False)
        return
    exported = []
    if destination:
        from inspector.demos.take_home import export_lock

        exported = [str(path) for path in export_lock(destination)]
    if as_json:
        print_json(DemoList(demos=[_listed(demo) for demo in demos], exported=exported))
    elif exported:
        console().print(f"Wrote {' and '.join(exported)}. The first lines say how to use it.", soft_wrap=True)
    elif names:
        for demo in demos:
            _print_lesson(demo)
    else:
        listing = table("Demo", "APIs", "What it shows")
        for demo in demos:
            listing.add_row(demo.name, ", ".join(API_NAMES[api] for api in demo.apis), demo.summary)
        console().print(listing)
        console().print("\n`inspector run DEMO` measures one, and `inspector demos DEMO` has its lesson.")


def _listed(demo: Demo) -> ListedDemo:
    variants = [ListedVariant(variant.name, variant.summary, variant.broken) for variant in demo.variants]
    return ListedDemo(demo.name, demo.apis, demo.summary, variants, demo.lesson)


def _print_lesson(demo: Demo) -> None:
    console().print(f"{demo.name}: {demo.summary}\n", style="bold")
    variants = table("", "")
    for variant in demo.variants:
        remark = " Broken on purpose." if variant.broken == "always" else ""
        variants.add_row(variant.name, variant.summary + remark)
    console().print(variants)
    console().print(f"\n{demo.lesson}\n")
