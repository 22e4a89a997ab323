import pytest

LOG = (
    "My GTX 750 says “too many resources requested for launch”.\n"
    "\x1b[1m1> ptxas info : Compiling entry function '_Z4scanPi' for 'sm_50'\x1b[0m\n"
    "1> ptxas info : Used 30 registers, 328 bytes cmem[0]"
)
#: For each thread, by code: words of the answer.
THREADS = {
    "000": {
        "needs-extension": "no local-memory atomics. The hardware lacks the instructions: "
        "no driver update helps",
        "atomic-arguments": "atom_cmpxchg",
        "lockstep-deadlock": "lockstep",
    },
    "001": {
        "atomic-on-private": "own variable",
        "runtime-error": "own variable.",
        "plain-poll": "volatile",
        "grid-barrier": "resident",
    },
    "002": {
        "needs-architecture": "-arch=sm_11",
        "lock-without-fence": "`lock`",
        "unlock-without-fence": "`mutex`",
    },
    "003": {
        "needs-language": "for each device apart",
        "runtime-error": "build log",
        "svm-visibility": "synchronises",
    },
    "004": {
        "log-fits": "28 registers and 224 bytes of stack",
        "runtime-error": "(701)",
        "atomic-type": "lock",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("number", THREADS)
def test_each_thread_gets_its_answers_and_no_false_alarm(cli, shared, number):
    (path,) = (shared / "threads").glob(f"{number}_*")
    findings = cli("explain", path, "--json").json["builds"][0]["findings"]
    assert {f["code"] for f in findings if f["severity"] != "note"} <= set(THREADS[number])
    for code, words in THREADS[number].items():
        assert any(
            words in f"{f['message']} {f['explanation']} {f['fix']}" for f in findings if f["code"] == code
        )


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_log_that_fits_ends_with_an_action(cli, tmp_path, encoding):
    path = tmp_path / "log.txt"
    path.write_bytes(LOG.replace("\n", "\r\n").encode(encoding))
    result = cli("explain", path, "--block", "32,32")
    assert result.code == 1
    assert "would fail above 64 registers" in result.out
    assert "probably not the one in this log: a debug build" in result.out
    assert result.out.rstrip().endswith(
        "cap registers at 64 (-maxrregcount=64), or add __launch_bounds__(1024)."
    )


def test_standard_input_and_a_device_that_overrides_the_text(cli):
    document = cli("explain", "-", "--device", "sm_52", "--json", stdin=LOG).json
    (build,) = document["builds"]
    assert (document["kind"], build["device"], build["ok"]) == ("explain", "sm_52", None)
    assert (build["kernels"][0]["name"], build["kernels"][0]["registers"]) == ("scan", 30)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["-11"], ["--", "-11"], ["CL_BUILD_PROGRAM_FAILURE"]])
def test_the_error_itself_can_be_the_argument(cli, arguments):
    assert "did not compile" in cli("explain", *arguments).out


def test_a_missing_file_is_named(cli):
    result = cli("explain", "my build log.txt")
    assert (result.code, result.out) == (2, "")
    assert "Cannot read my build log.txt" in result.err
