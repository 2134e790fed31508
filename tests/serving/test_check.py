"""`zoo check`."""

import shutil

import pytest

from tests.serving.doubler import Doubler
from tests.serving.test_config import ENTRY, STABLE, by_hand
from tests.support import json_lines, write
from zoo.serving.check import check
from zoo.serving.labels import promote
from zoo.serving.server import Server

TWO = ENTRY % ("two", "/models/two", "")
ALL = "model_version_policy { all {} }"


def listing(*entries):
    return "model_config_list { " + " ".join(entries) + " }"


def two(more):
    return listing(ENTRY % ("two", "/models/two", more))


def faults(*arguments, **options):
    return [finding.message for finding in check(*arguments, **options) if finding.fault]


def test_a_sound_repository(tmp_path, add, command):
    promote(tmp_path, "two", add(base_path="/models"))
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    outcome = command("check", "--repo", tmp_path)
    assert outcome.status == 0 and "no faults" in outcome.out and "at /models" in outcome.out
    assert command("check", "--repo", tmp_path, "--base-path", "/models/").status == 0
    outcome = command("check", "--repo", tmp_path, "--base-path", "/srv", "--json")
    assert outcome.status == 1 and [line["fault"] for line in json_lines(outcome.out)] == [True]
    assert command("check", "--repo", tmp_path / "nowhere").status == 1
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model_config_list {", "not a ModelServerConfig"),
        ("", "no model_config_list"),
        (listing(), "lists no model"),
        ("\ufeff" + listing(TWO), "byte order mark"),
        (listing(TWO, TWO), "listed 2 times"),
        (listing(ENTRY % ("two", "models/two", "")), "absolute base_path"),
        (listing(ENTRY % ("two", "/models/typo", "")), "but its base_path"),
        (listing(TWO.replace("tensorflow", "")), "needs model_platform"),
        (two("model_type: TENSORFLOW"), "no model_type"),
        (listing(TWO, ENTRY % ("gone", "/models/gone", "")), "gone has no folder"),
        (listing(TWO, ENTRY % ("empty", "/models/empty", "")), "empty has no version"),
        (listing(TWO, ENTRY % ("other", "HERE/other", "")), "No one server finds them all"),
        (two("model_version_policy { specific { versions: 9 } }"), "names none of its versions"),
        (two(STABLE % 9), "version 9, which has no folder"),
        (two(STABLE % 1), "does not load"),
        (two("version_labels { key: 'a-b' value: 2 }"), "only letters"),
    ],
)
def test_a_config_that_would_be_rejected_or_stall(tmp_path, add, text, message):
    add(), add(), add(name="other"), (tmp_path / "empty").mkdir()
    write(tmp_path / "models.config", text.replace("HERE", str(tmp_path)))
    (fault,) = faults(tmp_path)
    assert message in fault


@pytest.mark.parametrize(
    "file", ["saved_model.pb", "variables/variables.index", "assets.extra/tf_serving_warmup_requests"]
)
def test_a_broken_version_is_a_fault_only_if_it_would_be_loaded(tmp_path, add, file):
    add(), add()
    write(tmp_path / "two" / "1" / file, b"junk" * 9)
    assert not faults(tmp_path)
    by_hand(tmp_path, ("two", "/models/two", ALL))
    (fault,) = faults(tmp_path)
    assert f"{tmp_path / 'two' / '1'} cannot be loaded" in fault


def test_an_export_that_does_not_check_its_shapes_gets_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.serving.export._checked", lambda inputs: inputs)
    Doubler().export(tmp_path)
    (finding,) = check(tmp_path)
    assert not finding.fault and "does not check the shapes" in finding.message


def test_a_server_is_compared_with_the_repository(tmp_path, add, exported, tmp_path_factory, command):
    promote(tmp_path, "two", add(base_path="/models"))
    promote(tmp_path, "two", add(3))
    shutil.copytree(tmp_path, theirs := tmp_path_factory.mktemp("theirs") / "models")
    with Server(theirs, port=0, rest_port=0) as server:
        urls = server.rest_url, server.grpc_url
        assert [faults(tmp_path, url) for url in urls] == [[], []]
        shutil.copytree(exported[4], tmp_path / "two" / "1", dirs_exist_ok=True)
        command("rollback", "two", "--repo", tmp_path)
        add()
        for url in urls:
            assert [fault.replace(url, "URL") for fault in faults(tmp_path, url)] == [
                "two is version 3 in the repository, but version 2 on URL.",
                "two/labels/stable is version 1 in the repository, but version 2 on URL.",
                "two/labels/stable_previous is not in the repository, but is version 1 on URL.",
                "two/versions/3 is not loaded on URL.",
                f"URL answers two/versions/1 unlike {tmp_path / 'two' / '1'}, in: model_checksum, y.",
            ]
    outcome = command("check", "--repo", tmp_path, "--server", urls[0])
    assert outcome.status == 1 and "No answer" in outcome.err
