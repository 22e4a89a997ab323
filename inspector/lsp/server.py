"""The requests and notifications that the server answers."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from lsprotocol import types
from msgspec.structs import replace
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from inspector.api.assist import answers
from inspector.api.assist.cursor import Cursor
from inspector.api.fixes import verified_fix
from inspector.api.workspace.builds import FileBuild
from inspector.checks.silence import comment_for
from inspector.frontend.embedded.programs import NoKernelInStrings
from inspector.lsp import conversion
from inspector.lsp.conversion import Places
from inspector.lsp.session import Document, Session
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Edit, Finding, Span
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.version import VERSION
from inspector.worker.machine import Machine

AnswerT = TypeVar("AnswerT")

_REQUEST_FAILED = -32803


class Server(LanguageServer):
    def __init__(self, machine: Machine, devices: dict[Api, Device]) -> None:
        # pygls splits lines at form feeds too, so it would misplace the changes of an incremental sync.
        super().__init__("Kernel Inspector", VERSION, types.TextDocumentSyncKind.Full)
        self.session = Session(machine, devices, self._on_built, self._on_failed)
        self.is_beside_clangd = False
        #: By the file that was built, and then by the file that they stand in.
        self._diagnostics: dict[str, dict[str, list[types.Diagnostic]]] = {}
        for method, options, handler in _HANDLERS:
            self.feature(method, options)(handler)

    def knows_symbols(self, cursor: Cursor) -> bool:
        """A C++ server answers for the names that a CUDA file declares, but not for OpenCL or for strings."""
        source = cursor.unit.source
        return not (self.is_beside_clangd and source.api == "cuda" and source.host is None)

    def places(self, source: Source, document: Document) -> Places:
        uris = {each.path: each.uri for each in self.session.files if each.path}
        return Places(source, document.uri, uris, self.workspace.position_codec.client_num_units)

    def build_behind(self, uri: str, *, current: bool) -> tuple[FileBuild, Places] | None:
        """That of the file itself, or of an open file that includes it."""
        if document := self.session.documents.get(uri):
            main = self.session.workspace.main_file(document)
            if built := main.builds.current if current else main.builds.latest:
                return built, self.places(built.source, main)
        return None

    def publish(self, owner: str, diagnostics: dict[str, list[types.Diagnostic]]) -> None:
        """Several files may include one header, which then shows what each of their builds found."""
        former, self._diagnostics[owner] = self._diagnostics.get(owner, {}), diagnostics
        for uri in {owner, *former, *diagnostics}:
            found = (each for by_uri in self._diagnostics.values() for each in by_uri.get(uri, ()))
            distinct = list({(str(each.range), each.message): each for each in found}.values())
            version = document.version if (document := self.session.documents.get(uri)) else None
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, distinct, version))

    def _on_built(self, document: Document) -> None:
        if built := document.builds.latest:
            places = self.places(built.source, document)
            by_uri: dict[str, list[types.Diagnostic]] = {}
            for finding in built.build.findings:
                by_uri.setdefault(places.uri(finding.file), []).append(conversion.diagnostic(finding, places))
            self.publish(document.uri, by_uri)
        workspace = self.client_capabilities.workspace
        if workspace and workspace.code_lens and workspace.code_lens.refresh_support:
            self.workspace_code_lens_refresh(None)

    def _on_failed(self, document: Document, error: InspectorError) -> None:
        document.builds.latest = None
        finding = Finding(code="not-built", severity="warning", file=document.name, message=str(error))
        places = self.places(Source(name=document.name, text=document.text, api=document.api), document)
        found = [] if isinstance(error, NoKernelInStrings) else [conversion.diagnostic(finding, places)]
        self.publish(document.uri, {document.uri: found})

    async def ask(
        self, uri: str, position: types.Position, question: Callable[[Cursor, Document], AnswerT]
    ) -> AnswerT | None:
        document = self.session.documents.get(uri)
        if document is None or not self.session.is_ours(document):
            return None
        version, token = self.session.workspace.version_of(document), CancelToken()
        if built := self.build_behind(uri, current=False):
            version = replace(version, device=built[0].device, api=built[0].source.api)
        place = self.workspace.position_codec.position_from_client_units(document.text.split("\n"), position)

        def work() -> AnswerT | None:
            cursor = Cursor.at(version, place.line + 1, place.character + 1, token)
            return question(cursor, document) if cursor else None

        try:
            return await asyncio.to_thread(work)
        finally:
            token.cancel()


def _initialize(ls: Server, params: types.InitializeParams) -> None:
    options = params.initialization_options
    ls.is_beside_clangd = isinstance(options, dict) and bool(options.get("besideClangd"))


async def _opened(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    path = to_fs_path(item.uri) if item.uri.startswith("file:") else None
    document = Document(item.uri, Path(path).resolve() if path else None, item.text, item.version)
    ls.session.documents[item.uri] = document
    await ls.session.configure(document)


async def _changed(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    if (document := ls.session.documents.get(params.text_document.uri)) and params.content_changes:
        document.take(params.content_changes[-1].text, params.text_document.version)
        if ls.session.is_ours(document):
            ls.session.workspace.text_changed(document)


async def _saved(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    """An editor that watches no files still gets a changed database or settings file at each save."""
    if document := ls.session.documents.get(params.text_document.uri):
        await ls.session.configure(document)


async def _closed(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    if document := ls.session.documents.pop(params.text_document.uri, None):
        ls.session.workspace.closed(document)
        ls.publish(document.uri, {})


async def _files_changed(ls: Server, params: types.DidChangeWatchedFilesParams) -> None:
    paths = [Path(name).resolve() for change in params.changes if (name := to_fs_path(change.uri))]
    for path in paths:
        ls.session.workspace.header_changed(path)
    if any(path.suffix in (".toml", ".json") for path in paths):
        for document in ls.session.files:
            await ls.session.configure(document)


def _shut_down(ls: Server, params: None) -> None:
    ls.session.workspace.stop()


async def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    found = await ls.ask(
        params.text_document.uri,
        params.position,
        lambda cursor, _: answers.hover(cursor, with_symbols=ls.knows_symbols(cursor)),
    )
    return types.Hover(conversion.markdown(found)) if found else None


async def _complete(ls: Server, params: types.CompletionParams) -> types.CompletionList:
    found = await ls.ask(
        params.text_document.uri,
        params.position,
        lambda cursor, _: answers.completions(cursor, with_symbols=ls.knows_symbols(cursor)),
    )
    return types.CompletionList(
        False, [conversion.completion_item(each, i) for i, each in enumerate(found or ())]
    )


async def _define(ls: Server, params: types.DefinitionParams) -> types.Location | None:
    def locate(cursor: Cursor, document: Document) -> types.Location | None:
        span, places = (
            answers.definition(cursor) if ls.knows_symbols(cursor) else None,
            ls.places(cursor.unit.source, document),
        )
        return types.Location(places.uri(span.file), places.range(span)) if span else None

    return await ls.ask(params.text_document.uri, params.position, locate)


async def _lenses(ls: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    found = ls.build_behind(params.text_document.uri, current=False)
    return conversion.lenses(found[0], params.text_document.uri, found[1]) if found else []


async def _actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, asked = params.text_document.uri, params.range
    if not (found := ls.build_behind(uri, current=True)):
        return []
    (built, places), actions = found, []
    text_document = ls.client_capabilities.text_document
    is_lazy = text_document and text_document.code_action and text_document.code_action.resolve_support
    for index, finding in enumerate(built.build.findings):
        at = places.of(finding)
        if (
            places.uri(finding.file) != uri
            or at.end.line < asked.start.line
            or at.start.line > asked.end.line
        ):
            continue
        about, kind = [conversion.diagnostic(finding, places)], types.CodeActionKind.QuickFix
        if finding.edits:
            title = f"Fix: {finding.message.replace('`', '')}"
            action = types.CodeAction(
                title, kind, about, True, data=[uri, ls.session.documents[uri].version, index]
            )
            if is_lazy or await _is_confirmed(ls, built, finding):
                action.edit = None if is_lazy else _edit(ls, finding, finding.edits, places)
                actions.append(action)
        if finding.line and finding.severity != "error" and not (built.source.host or built.source.ptx):
            line = places.line(finding.file, finding.line)
            comment = f"{line[: len(line) - len(line.lstrip())]}{comment_for(finding.code)}\n"
            edit = _edit(ls, finding, [Edit(finding.line, 1, finding.line, 1, comment)], places)
            actions.append(types.CodeAction(f"Silence {finding.code} with a comment", kind, about, edit=edit))
    return actions


async def _resolve(ls: Server, action: types.CodeAction) -> types.CodeAction:
    """As in the window, a fix is applied only once a rebuild has confirmed it."""
    if action.edit or not action.data:
        return action
    uri, version, index = action.data
    found = ls.build_behind(uri, current=True)
    wanted = [each.message for each in action.diagnostics or ()]
    for finding in found[0].build.findings[index : index + 1] if found else ():
        if found and conversion.diagnostic(finding, found[1]).message in wanted:
            if not await _is_confirmed(ls, found[0], finding):
                raise JsonRpcException(
                    "A rebuild did not confirm this fix, so it was not applied.", _REQUEST_FAILED
                )
            if (document := ls.session.documents.get(uri)) and document.version == version:
                action.edit = _edit(ls, finding, finding.edits, found[1])
                return action
    raise JsonRpcException("The file has changed since this was found.", _REQUEST_FAILED)


async def _is_confirmed(ls: Server, built: FileBuild, finding: Finding) -> bool:
    settings = replace(built.settings, channel="fixes")
    try:
        return bool(
            await asyncio.to_thread(
                verified_fix, built.source, finding, built.device, ls.session.machine, settings
            )
        )
    except InspectorError:
        return False


def _edit(ls: Server, finding: Finding, edits: list[Edit], places: Places) -> types.WorkspaceEdit:
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in edits:
        span = Span(edit.file or finding.file, edit.line, edit.column, edit.end_line, edit.end_column)
        document = ls.session.documents.get(uri := places.uri(span.file))
        text = edit.text.replace("\n", document.line_end if document else "\n")
        changes.setdefault(uri, []).append(types.TextEdit(places.range(span), text))
    return types.WorkspaceEdit(changes=dict(changes))


_HANDLERS: list[tuple[str, object, Callable[..., object]]] = [
    (types.INITIALIZE, None, _initialize),
    (types.SHUTDOWN, None, _shut_down),
    (types.TEXT_DOCUMENT_DID_OPEN, None, _opened),
    (types.TEXT_DOCUMENT_DID_CHANGE, None, _changed),
    (types.TEXT_DOCUMENT_DID_SAVE, None, _saved),
    (types.TEXT_DOCUMENT_DID_CLOSE, None, _closed),
    (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, None, _files_changed),
    (types.TEXT_DOCUMENT_HOVER, None, _hover),
    (types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]), _complete),
    (types.TEXT_DOCUMENT_DEFINITION, None, _define),
    (types.TEXT_DOCUMENT_CODE_LENS, None, _lenses),
    (
        types.TEXT_DOCUMENT_CODE_ACTION,
        types.CodeActionOptions([types.CodeActionKind.QuickFix], resolve_provider=True),
        _actions,
    ),
    (types.CODE_ACTION_RESOLVE, None, _resolve),
]
