"""Colours, fonts and icons, light and dark.

Ask for a colour when it is needed and never keep it. A widget that must (a plot, a rich-text view) connects
a bound method to `changed`. Icons recolour themselves.
"""

import os
from functools import cache
from string import Template
from typing import Literal, get_args

from PySide6.QtCore import QObject, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from inspector.files.paths import resource
from inspector.ui.colours import DARK, LIGHT, Colours

Choice = Literal["system", "light", "dark"]
#: The first three are also a finding's severities.
Tone = Literal["error", "warning", "note", "success", "accent", "muted", "text", "on_accent"]

CHOICES: tuple[Choice, ...] = get_args(Choice)
_ICON_STROKE = b"#848b98"
_STATUS_TONES: dict[str, Tone] = {
    "error": "error",
    "warning": "warning",
    "note": "note",
    "success": "success",
}
_CODE_FONTS = ["JetBrains Mono", "Cascadia Mono", "SF Mono", "Menlo", "Consolas", "DejaVu Sans Mono"]


class _Look(QObject):
    changed = Signal()
    choice: Choice = "system"
    colours: Colours | None = None


_look = _Look()
changed = _look.changed


def colours() -> Colours:
    return _look.colours or LIGHT


def is_dark() -> bool:
    return _look.colours is DARK


def colour(tone: Tone, alpha: int = 255) -> QColor:
    result = QColor(getattr(colours(), tone))
    result.setAlpha(alpha)
    return result


def series_colour(index: int) -> QColor:
    """These differ under the common kinds of colour blindness. Still pair each with a symbol or a dash."""
    series = colours().series
    return QColor(series[index % len(series)])


def choice() -> Choice:
    return _look.choice


def choose(wanted: str) -> None:
    """Applies "light" or "dark". Anything else follows the system."""
    _look.choice = next((known for known in CHOICES if known == wanted), "system")
    schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
    # This recolours the title bar and native dialogs, where the platform can.
    QApplication.styleHints().setColorScheme(schemes.get(wanted, Qt.ColorScheme.Unknown))
    _apply()


def install(stored: str = "system") -> None:
    """Called once, on a new application. INSPECTOR_THEME overrides the stored choice."""
    QApplication.setStyle("Fusion")
    choose(os.environ.get("INSPECTOR_THEME") or stored)
    QApplication.styleHints().colorSchemeChanged.connect(_apply)


def _apply() -> None:
    system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    wanted = DARK if _look.choice == "dark" or (_look.choice == "system" and system_is_dark) else LIGHT
    application = QApplication.instance()
    if wanted is _look.colours or not isinstance(application, QApplication):
        return
    _look.colours = wanted
    application.setPalette(_palette(wanted))
    sheet = Template(resource("style.qss").read_text(encoding="utf-8"))
    size = application.font().pointSizeF()
    application.setStyleSheet(
        sheet.substitute(
            wanted._asdict(),
            icons=resource("icons").as_posix(),
            title_size=f"{size * 1.6:.0f}pt",
            heading_size=f"{size * 1.15:.0f}pt",
        )
    )
    _look.changed.emit()


def _palette(scheme: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(scheme.button), QColor(scheme.window))
    texts = [role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText]
    roles = {
        role.Base: scheme.surface,
        role.AlternateBase: scheme.stripe,
        role.Highlight: scheme.selection,
        role.Accent: scheme.accent,
        role.Link: scheme.accent,
        role.LinkVisited: scheme.accent,
        role.PlaceholderText: scheme.muted,
        role.ToolTipBase: scheme.surface,
        role.Mid: scheme.border,
    } | dict.fromkeys(texts, scheme.text)
    for each, value in roles.items():
        palette.setColor(each, QColor(value))
    for each in (*texts, role.PlaceholderText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(scheme.disabled))
    return palette


@cache
def _code_family() -> str:
    fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    return next((family for family in _CODE_FONTS if QFontDatabase.hasFamily(family)), fixed)


def monospace_font() -> QFont:
    font = QFont(_code_family())
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font


@cache
def icon(name: str, tone: Tone | None = None) -> QIcon:
    """An icon from resources/icons. "error", "warning", "note" and "success" come in their own colours."""
    return QIcon(_TintedIcon(name, tone or _STATUS_TONES.get(name, "muted")))


def application_icon() -> QIcon:
    return QIcon(str(resource("icons", "kernel-inspector.svg")))


@cache
def _drawing(name: str, stroke: str) -> QSvgRenderer:
    return QSvgRenderer(resource("icons", f"{name}.svg").read_bytes().replace(_ICON_STROKE, stroke.encode()))


class _TintedIcon(QIconEngine):
    """Draws from the SVG each time, so it is sharp at any scale and follows the theme."""

    def __init__(self, name: str, tone: Tone) -> None:
        super().__init__()
        self._name = name
        self._tone = tone

    def clone(self) -> QIconEngine:
        return _TintedIcon(self._name, self._tone)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        stroke = colours().disabled if mode == QIcon.Mode.Disabled else getattr(colours(), self._tone)
        side = min(rect.width(), rect.height())
        square = QRectF(0, 0, side, side)
        square.moveCenter(QRectF(rect).center())
        _drawing(self._name, stroke).render(painter, square)

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        if not pixmap.isNull():
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                self.paint(painter, QRect(QPoint(), size), mode, state)
        return pixmap
