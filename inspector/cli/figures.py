"""The `--plot` option."""

from collections.abc import Iterable
from pathlib import Path

import click

from inspector.files.output import check_output, kind_by_suffix
from inspector.model.errors import InspectorError
from inspector.report.figures import Figure

plot_option = click.option(
    "--plot",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Also draw its plot, as .png or .svg.",
)


def check_plot(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Called before the work, so that a slip in the name does not cost its results."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise InspectorError(f"{path} must end in .png or .svg.")
    check_output(path, kind_by_suffix(path, ""), inputs)
    try:
        import inspector.ui.app  # noqa: F401
    except ImportError as error:
        from inspector.cli.window import qt_missing

        raise qt_missing(error) from error


def write_plot(figure: Figure, path: Path) -> None:
    from inspector.ui.app import application
    from inspector.ui.figures import save_figure

    application(offscreen=True)
    save_figure(figure, path)
