import pytest


def test_reports_the_launch(cli):
    done = cli("occupancy", "--device=sm_90", "--registers=40", "--shared=4096", "--block=16,16", "--json")
    launch = done.json["launch"]
    assert (done.code, done.json["kind"]) == (0, "occupancy")
    assert (launch["fits"], launch["limited_by"], launch["blocks_per_sm"], launch["occupancy"]) == (
        True,
        ["registers"],
        6,
        0.75,
    )


def test_the_opt_in_decides(cli):
    arguments = ["occupancy", "--device=sm_80", "--registers=32", "--block=256", "--dynamic-shared=64KiB"]
    refused = cli(*arguments)
    assert (refused.code, "cudaFuncSetAttribute" in refused.out) == (1, True)
    allowed = cli(*arguments, "--shared-opt-in")
    assert (allowed.code, "25% occupancy" in allowed.out, "limited by shared memory" in allowed.out) == (
        0,
        True,
        True,
    )


def test_suggests_a_block_where_none_is_given(cli):
    launch = cli("occupancy", "--device=gtx 750", "--registers=28", "--shared=30000", "--json").json["launch"]
    assert (launch["shape"]["block"], launch["occupancy"]) == ([1024, 1, 1], 1)


@pytest.mark.slow
@pytest.mark.parametrize("bad", ["--registers=-1", "--block=0", "--shared=lots", "--device=sm_99"])
def test_bad_usage(cli, bad):
    done = cli("occupancy", "--device=sm_86", bad)
    assert (done.code, done.out) == (2, "")
    assert bad.partition("=")[2] in done.err
