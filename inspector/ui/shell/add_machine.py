"""Asks how to reach another machine, or many."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QWidget

from inspector.devices.fleet import Fleet, survey_hosts
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken, Progress
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Label, button, column, row
from inspector.ui.workbench import Host, Workbench

_HINT = (
    "Your own ssh keys and configuration are used, and Kernel Inspector must be installed over there. "
    "A range such as lab[01-40] asks each machine once, and compares them."
)


class AddMachineDialog(QDialog):
    """It stays open until the machine answers, so that a mistake can be put right."""

    #: Carries the `Fleet` that a range of machines answered with.
    surveyed = Signal(object)

    def __init__(self, workbench: Workbench, parent: QWidget) -> None:
        super().__init__(parent)
        self._workbench = workbench
        self._trying: Host | None = None
        self._survey = Task(self)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Add Machine")
        self.setMinimumWidth(540)
        self.host = QLineEdit(placeholderText="user@gpu-server, or lab[01-40]")
        self.via = QLineEdit(placeholderText="Optional: srun --gres=gpu:1, or docker exec -i box")
        self.program = QLineEdit(workbench.settings.get("remote_command", ""), placeholderText="inspector")
        form = QFormLayout()
        for label, field in (
            ("&Host", self.host),
            ("&Start through", self.via),
            ("&Program there", self.program),
        ):
            form.addRow(label, field)
            field.setAccessibleName(label.replace("&", ""))
        self.banner = Banner()
        self.connect_button = button("Connect", self.try_to_connect, primary=True)
        self.connect_button.setDefault(True)
        self._background = button("Wait in Background", self.accept)
        self._background.hide()
        buttons = row(self._background, None, button("Cancel", self.reject), self.connect_button)
        self.setLayout(
            column(Label(_HINT, "muted", wrap=True), form, self.banner, None, buttons, margin=16, spacing=12)
        )
        workbench.devices_changed.connect(self._follow)
        self.rejected.connect(self._abandon)

    def try_to_connect(self) -> None:
        fields = {"host": self.host, "via": self.via, "remote_command": self.program}
        address = {key: text for key, field in fields.items() if (text := field.text().strip())}
        host = address.get("host", "")
        self._abandon()
        try:
            if not host and "via" not in address:
                raise InspectorError("Give a host, or a command to start through.")
            if any(mark in host for mark in "[,"):
                self._ask_many(address)
            else:
                trying = self._workbench.add_machine(address)
                self._workbench.refresh(trying)
                self._trying = trying
                self._follow()
        except InspectorError as error:
            self._refuse(error)

    def _ask_many(self, address: dict[str, str]) -> None:
        if "via" in address:
            raise InspectorError("A range of machines is reached by ssh alone. Leave “Start through” empty.")
        self.banner.show_message("Asking the machines…")
        self._survey.start(partial(_survey, address), self._surveyed, self._refuse, self._on_progress)

    def _on_progress(self, progress: Progress) -> None:
        self.banner.show_message(progress.message)

    def _surveyed(self, fleet: Fleet) -> None:
        if fleet.snapshots:
            self.surveyed.emit(fleet)
            self.accept()
        else:
            host, reason = next(iter(fleet.silent.items()))
            self._refuse(f"None of them answered. {host}: {reason}.")

    def _refuse(self, error: object) -> None:
        self._background.hide()
        self.banner.show_message(str(error), "error")
        self.resize(self.width(), self.heightForWidth(self.width()))

    def _follow(self) -> None:
        host = self._trying
        if host is None:
            return
        if host.failed:
            self._abandon()
            self._refuse(host.status)
        elif host.task.running:
            self.banner.show_message(host.status)
            self._background.show()
        else:
            self._trying = None
            if host.snapshot.devices:
                self._workbench.select(host.snapshot.devices[0])
            self.accept()

    def _abandon(self) -> None:
        host, self._trying = self._trying, None
        self._survey.cancel()
        if host:
            self._workbench.remove_machine(host)


def _survey(address: dict[str, str], token: CancelToken) -> Fleet:
    return survey_hosts(address["host"], address.get("remote_command"), token)
