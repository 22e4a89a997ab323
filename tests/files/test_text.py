import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.files.encoding import FileEncoding, carry_edits, decode, encode_edited
from inspector.files.text import read_text, write_atomically
from inspector.model.errors import InspectorError

TEXT = "// Größe\nkernel void k() {}\n"
SPELLINGS = [
    FileEncoding(encoding, mark, line_end)
    for encoding, mark in [
        ("utf-8", False),
        ("utf-8", True),
        ("utf-16-le", True),
        ("utf-16-le", False),
        ("utf-16-be", True),
        ("utf-32-le", True),
        ("cp1252", False),
    ]
    for line_end in ("\n", "\r\n", "\r")
]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=repr)
def test_every_spelling_reads_the_same_and_is_remembered(spelling):
    assert decode(spelling.encode(TEXT), "k.cl") == (TEXT, spelling)


def test_colour_codes_go(tmp_path):
    (tmp_path / "log").write_text("\x1b]0;title\x07\x1b[1;31merror\x1b[0m: x\n")
    assert read_text(tmp_path / "log") == "error: x\n"


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\x7fELF\x02\x01\x01" + bytes(200), "binary file"),
        (b"a" * 2**21, "limit"),
    ],
    ids=["binary", "large"],
)
def test_unreadable_files_are_refused_by_cause(tmp_path, data, complaint):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(InspectorError, match=complaint):
        read_text(tmp_path / "file", limit=1 << 20)


@given(st.binary(max_size=200))
def test_any_bytes_are_clean_text_or_refused(data):
    try:
        text, _ = decode(data, "file")
    except InspectorError:
        return
    assert "\r" not in text
    assert "\0" not in text


def test_a_save_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "real", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "k.cu").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InspectorError, match="No space left"):
        write_atomically(tmp_path / "k.cu", b"new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("k.cu", "old")]


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("cp1251", "Сумма потоков Ђђ №"),
        ("cp932", "同期の機能"),
        ("gbk", "同步线程"),
        ("cp949", "스레드 동기화"),
    ],
)
def test_a_comment_in_a_national_code_page_is_read(encoding, comment):
    text = f"// {comment}\n__global__ void k(float *o) {{ o[threadIdx.x] = 0; }}\n"
    assert decode(text.encode(encoding), "k.cu")[0] == text


@given(
    st.lists(
        st.binary(max_size=12).map(lambda line: line.translate(None, b"\0\r\n")), min_size=1, max_size=8
    ),
    st.data(),
)
def test_lines_that_were_not_edited_keep_their_bytes_whatever_the_guess(lines, data):
    stored = [
        b"%d %s%s" % (i, line, data.draw(st.sampled_from([b"\n", b"\r\n"]))) for i, line in enumerate(lines)
    ]
    guess = data.draw(st.sampled_from(["utf-8", "cp1252", "cp932", "cp949"]))
    text, stored_as = decode(b"".join(stored), "k.cu", guess)
    at = data.draw(st.integers(0, len(lines)))
    rows = text.split("\n")
    saved = encode_edited(b"".join(stored), stored_as, "\n".join([*rows[:at], "new", *rows[at:]]))
    assert saved == b"".join([*stored[:at], b"new" + stored_as.line_end.encode(), *stored[at:]])


def test_an_edited_line_keeps_its_own_end_in_utf_16():
    original = "a\r\nb\n\u0a0d\r\n".encode("utf-16")
    text, stored_as = decode(original, "k.cu")
    assert encode_edited(original, stored_as, text.replace("b", "B")) == "a\r\nB\n\u0a0d\r\n".encode("utf-16")


def test_an_edit_that_would_lose_undecodable_bytes_is_refused():
    text, stored_as = decode(b"a \xff\n", "k.cu", "utf-8")
    with pytest.raises(InspectorError, match="Line 1 has bytes that are not UTF-8"):
        encode_edited(b"a \xff\n", stored_as, "b" + text)


def test_edits_survive_reading_the_file_in_another_encoding():
    assert carry_edits("// Ñóì\nx\n", "// Ñóì\n// да\nx\n", "// Сум\nx\n") == "// Сум\n// да\nx\n"


def test_a_save_keeps_a_hard_link(tmp_path):
    (tmp_path / "a").write_text("the old text")
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    write_atomically(tmp_path / "a", b"new")
    assert (tmp_path / "b").read_text() == "new"


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root, to give a file away")
def test_a_save_keeps_the_owner(tmp_path):
    (tmp_path / "a").write_text("old")
    os.chown(tmp_path / "a", 1234, 4321)
    write_atomically(tmp_path / "a", b"new")
    assert ((tmp_path / "a").stat().st_uid, (tmp_path / "a").stat().st_gid) == (1234, 4321)
