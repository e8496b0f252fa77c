"""Job arrays."""

import re
import shlex
import shutil

import pytest
from toy_runs import MODEL, assert_same_members, fit, stub_report
from toy_studies import SMALL

import partonfit
from partonfit import PartonfitError, fit_part, merge
from partonfit.cli import main
from partonfit.runs.distributed.parts import Part

pytestmark = pytest.mark.filterwarnings("ignore:toy does not match")


@pytest.fixture(autouse=True)
def quick_report(monkeypatch):
    monkeypatch.setattr("partonfit.report.run.write_report", stub_report)


@pytest.fixture(scope="module")
def parts(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("the parts")
    return [fit_part(network, k, folder / k).folder for k in ("1-11", "12-24")]


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_following_the_advice_gives_the_members_of_one_fit(parts, undisturbed, tmp_path, capsys):
    assert command("merge", *parts[::-1], "-o", tmp_path) == 2
    message = capsys.readouterr().err
    assert "Vetoes leave the parts short of 24" in message and "--replicas 25-" in message
    _, *advice = shlex.split(re.search(r"partonfit fit .*", message)[0])
    assert command(*advice) == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr("partonfit.methods.descent.trainer.Trainer.train")  # A merge trains nothing.
        assert command("merge", *parts, advice[-1], "-o", tmp_path) == 0
    assert_same_members(tmp_path, undisturbed.folder)
    assert partonfit.fit(tmp_path, tmp_path, n=26).summary["members"] == 26


def test_replicas_of_a_fixed_form_merge_too(network, tmp_path):
    (tmp_path / "mine.py").write_text(MODEL)
    card = SMALL | {"t0": network.t0, "model": {"kind": f"{tmp_path}/mine.py:Powers"}}
    parts = [fit_part(card, k, tmp_path / str(k[0])).folder for k in (range(1, 4), range(4, 12))]
    merge(parts, tmp_path / "merged", n=9)
    assert_same_members(tmp_path / "merged", fit(card, tmp_path / "whole", {"method.n": 9}).folder)
    (tmp_path / "mine.py").write_text(MODEL.replace("** 7", "** 6"))
    with pytest.raises(PartonfitError, match=r"other inputs than are here now \(model\)"):
        merge(parts, tmp_path / "later", n=9)


def test_a_gap_is_named_exactly(parts, tmp_path):
    with pytest.raises(PartonfitError, match=r"The parts are short(.|\n)*--replicas 1-11 "):
        merge(parts[1], tmp_path)


def test_parts_that_do_not_belong_together_are_refused(network, parts, undisturbed, tmp_path):
    seeded = fit_part(network, "30", tmp_path / "seeded", overrides={"seed": 2}).folder
    overlapping = fit_part(network, "11-12", tmp_path / "overlapping").folder
    unfinished = shutil.copytree(parts[1], tmp_path / "unfinished")
    (unfinished / "checkpoints/replica_00013.npz").write_bytes(b"PK")
    for others, message in [
        ([seeded], r"different inputs \(card\)"),
        ([overlapping], r"\(1-11\) and .* \(11-12\) overlap"),
        ([parts[0]], "overlap"),
        ([unfinished], "lacks 1 of the replicas 12-24"),
        ([undisturbed.folder], "is not a part"),
    ]:
        with pytest.raises(PartonfitError, match=message):
            merge([parts[0], *others], tmp_path / "out")
        assert not (tmp_path / "out").exists()
    with pytest.raises(PartonfitError, match="is one of the parts"):
        merge(parts, parts[0], overwrite=True)
    with pytest.raises(PartonfitError, match=r"other inputs \(replicas\)"):
        fit_part(network, "1-5", parts[0])

    store = Part(fit_part(network, "12-24", unfinished).folder, range(12, 25)).store
    store["t0"] = {"t0": store.get("t0")["t0"] * 1.001}
    with pytest.raises(PartonfitError, match="other t0 predictions"):
        merge([parts[0], unfinished], tmp_path / "out")


@pytest.mark.parametrize("text", ["", "0-5", "5-1", "1-", "1..5", "-3", "1-100000", range(1, 9, 2)])
def test_a_bad_range_is_refused(text, tmp_path):
    with pytest.raises(PartonfitError, match="FIRST-LAST"):
        fit_part("dis", text, tmp_path)
