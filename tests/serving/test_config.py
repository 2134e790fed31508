"""Every config that we write is one that a running TensorFlow Serving takes."""

import random
import shutil
import subprocess
import sys
from unittest import mock

import pytest

import zoo
from tests.serving.doubler import Doubler
from tests.support import write
from zoo.serving import config, repository
from zoo.serving.labels import promote, rollback
from zoo.serving.prune import prune

ENTRY = "config { name: '%s' base_path: '%s' model_platform: 'tensorflow' %s }"
STABLE = "version_labels { key: 'stable' value: %d }"


def by_hand(repo, *entries):
    write(repo / "models.config", "model_config_list { " + " ".join(ENTRY % each for each in entries) + " }")


def paths(repo):
    return {entry.name: entry.base_path for entry in repository.served_models(repo)}


def state(repo, name="two", file="models.config"):
    """The labels, and the versions that the policy loads."""
    entry = repository.find_entry(repository.read_config(repo, file), name)
    return dict(entry.version_labels), sorted(
        repository.wanted_versions(entry, repository.versions(repo / name))
    )


def test_a_new_entry_follows_the_base_path(tmp_path, add):
    add(name="a", base_path="/models")
    Doubler().export(tmp_path, "b")
    assert paths(tmp_path) == {"a": "/models/a", "b": "/models/b"}
    add(name="c", base_path="gs://bucket/zoo/")
    assert paths(tmp_path) == {name: f"gs://bucket/zoo/{name}" for name in "abc"}


def test_the_hosts_path_beside_a_containers_is_mended(tmp_path, add):
    add(name="a"), add(name="b")
    by_hand(tmp_path, ("a", "/models/a", ""), ("b", tmp_path / "b", ""), ("theirs", "/elsewhere/theirs", ""))
    promote(tmp_path, "a")
    assert paths(tmp_path) == {"a": "/models/a", "b": "/models/b", "theirs": "/elsewhere/theirs"}
    by_hand(tmp_path, ("a", "/models/a", ""), ("b", "/other/b", ""))
    with pytest.raises(zoo.ServingError, match="--base-path"):
        Doubler().export(tmp_path, "c")
    assert not (tmp_path / "c").exists()


def test_a_write_drops_every_label_and_model_whose_folder_is_gone(tmp_path, add, caplog):
    add(name="gone", base_path="/models")
    for _ in range(2):
        promote(tmp_path, "two", add())
    shutil.rmtree(tmp_path / "two" / "1")
    shutil.rmtree(tmp_path / "gone")
    add(name="other")
    assert state(tmp_path) == ({"stable": 2}, [2]) and list(paths(tmp_path)) == ["two", "other"]
    assert "label stable_previous is removed" in caplog.text and "gone has no version left" in caplog.text
    add()
    shutil.rmtree(tmp_path / "two" / "2")
    add(name="other")
    add()
    assert state(tmp_path) == ({}, [4])


def test_only_the_labelled_and_the_newest_stay_loaded(tmp_path, add):
    promote(tmp_path, "two", add())
    add(), add()
    assert state(tmp_path) == ({"stable": 1}, [1, 3])
    promote(tmp_path, "two", 2)
    assert state(tmp_path) == ({"stable": 2, "stable_previous": 1}, [1, 2, 3])
    rollback(tmp_path, "two")
    assert state(tmp_path) == ({"stable": 1}, [1, 3])
    by_hand(tmp_path, ("two", "/models/two", STABLE % 1 + " model_version_policy { all {} }"))  # as 0.1 wrote
    add()
    assert state(tmp_path) == ({"stable": 1}, [1, 4])


def test_a_policy_written_by_hand_is_respected(tmp_path, add, caplog):
    add(), add()
    by_hand(tmp_path, ("two", "/models/two", "model_version_policy { specific { versions: 1 } }"))
    add()
    assert state(tmp_path) == ({}, [1]) and "does not load version 3" in caplog.text
    promote(tmp_path, "two", 2)
    assert state(tmp_path) == ({"stable": 2}, [1, 2])


def test_a_label_under_the_default_policy_is_held_before_a_new_version_appears(tmp_path, add, monkeypatch):
    add()
    by_hand(tmp_path, ("two", "/models/two", STABLE % 1))
    seen = []
    monkeypatch.setattr(config.Editor, "settle", lambda _: seen.append(repository.versions(tmp_path / "two")))
    Doubler().export(tmp_path)
    assert seen == [[1]] and state(tmp_path) == ({"stable": 1}, [1, 2])


def test_the_wait_is_only_what_is_left_of_a_poll(tmp_path, add, monkeypatch):
    add()
    monkeypatch.setattr(config, "SETTLE_SECONDS", 7)
    written = (tmp_path / "models.config").stat().st_mtime
    for age, waits in ((3, [4]), (9, []), (-100, [7])):
        monkeypatch.setattr(config, "time", clock := mock.Mock(**{"time.return_value": written + age}))
        config.Editor(tmp_path).settle()
        assert [round(call.args[0]) for call in clock.sleep.call_args_list] == waits


def test_an_interrupted_promotion_changes_nothing(tmp_path, add, monkeypatch):
    add(), add(), add()
    monkeypatch.setattr(config.Editor, "settle", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        promote(tmp_path, "two", 1)
    assert state(tmp_path) == ({}, [3])
    add()
    assert state(tmp_path) == ({}, [4])


def test_the_batched_config_follows(tmp_path, add):
    add(), add(name="image")
    config.write_batched_config(tmp_path, ["two"])
    promote(tmp_path, "two", 1)
    add()
    assert state(tmp_path, file="batched.config") == ({"stable": 1}, [1, 2])
    assert "image" not in (tmp_path / "batched.config").read_text()


class LaziestServer:
    """TensorFlow Serving's rules, written apart from ours. It reads the config only when made to."""

    def __init__(self, repo):
        self.repo, self.entry = repo, repository.served_models(repo)[0]

    def loaded(self):
        on_disk, listed = repository.versions(self.repo / "two"), self.entry.model_version_policy.specific
        return set(on_disk) & set(listed.versions) if listed.versions else {max(on_disk)}

    def poll(self):
        (entry,) = repository.served_models(self.repo)
        assert set(entry.version_labels.values()) <= self.loaded(), "the reload is rejected, and for good"
        self.entry = entry


@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_commands_gets_a_reload_rejected(tmp_path, add, monkeypatch, seed):
    rng = random.Random(seed)
    add()
    server = LaziestServer(tmp_path)
    monkeypatch.setattr(config.Editor, "settle", lambda _: server.poll())
    monkeypatch.setattr("zoo.serving.session.open_version", mock.Mock())
    for _ in range(40):
        step, label = rng.randrange(8), rng.choice(["stable", "canary"])
        if step < 2:
            add()
        elif step < 5:
            promote(tmp_path, "two", rng.choice(repository.versions(tmp_path / "two")), label)
        elif step == 5 and f"{label}_previous" in state(tmp_path)[0]:
            rollback(tmp_path, "two", label)
        elif step == 6:
            prune(tmp_path, "two", rng.randint(1, 3))
        else:
            server.poll()
        labels, loaded = state(tmp_path)
        assert set(loaded) == {*labels.values(), repository.versions(tmp_path / "two")[-1]}
        assert server.loaded() and set(server.entry.version_labels.values()) <= server.loaded()
    server.poll()


def test_prune_keeps_the_labelled_and_the_newest(tmp_path, add, command):
    for _ in range(6):
        add()
    promote(tmp_path, "two", 1), promote(tmp_path, "two", 3)
    words = ("prune", "two", "--repo", tmp_path, "--keep", 2)
    assert command(*words, "--dry-run").out.count("Would remove") == 2
    assert len(repository.versions(tmp_path / "two")) == 6
    assert command(*words).out == "".join(f"Removed {tmp_path / 'two' / n}\n" for n in "24")
    assert {path.name for path in (tmp_path / "two").iterdir()} == {".last_version", *"1356"}
    assert "Nothing to remove" in command(*words).out
    assert command(*words[:-1], 0).status == 2 and "no model 'x'" in command("prune", "x", *words[2:]).err


def test_prune_changes_the_config_before_the_disk(tmp_path, add, monkeypatch):
    add(), add(), add()
    by_hand(tmp_path, ("two", "/m/two", "model_version_policy { specific { versions: [1, 2] } }"))
    seen = []
    monkeypatch.setattr(
        config.Editor,
        "settle",
        lambda _: seen.append((state(tmp_path), repository.versions(tmp_path / "two"))),
    )
    assert [folder.name for folder in prune(tmp_path, "two", 1)] == ["1"]  # 2 is the one that is served
    assert seen == [(({}, [2]), [1, 2, 3])]


def test_prune_spares_what_is_still_needed(tmp_path, add, tmp_path_factory):
    add(), add(), add()
    (tmp_path / "two" / "4").symlink_to(tmp_path / "two" / "2")
    shutil.copytree(tmp_path / "two", outside := tmp_path_factory.mktemp("outside") / "theirs", symlinks=True)
    by_hand(tmp_path, ("two", "/m/two", ""), ("alias", "/m/two", STABLE % 1), ("theirs", outside, ""))
    write(tmp_path / "two" / "5" / "saved_model.pb", b"junk")
    with pytest.raises(zoo.ServingError, match="newest version is broken"):
        prune(tmp_path, "two", 1)
    with pytest.raises(zoo.ServingError, match="outside"):
        prune(tmp_path, "theirs", 1)
    shutil.rmtree(tmp_path / "two" / "5")
    assert [folder.name for folder in prune(tmp_path, "two", 1)] == ["3"]


def test_export_refuses_before_it_imports_tensorflow(tmp_path):
    script = (
        "import sys; from zoo.cli import main\n"
        "for option in (['--name', 'a b'], ['--name', ''], ['--base-path', 'models']):\n"
        "    sys.argv[1:] = ['export', 'age-fast', '--repo', 'repo', *option]\n"
        "    try: main()\n"
        "    except SystemExit as stop: assert stop.code == 1\n"
        "assert 'tensorflow' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("A served name") == 2 and "absolute" in done.stderr
    assert not list(tmp_path.iterdir())


def test_export_takes_a_detector(tmp_path, command):
    assert "Haar cascade" in command("export", "age-fast", "--repo", tmp_path, "--detector", "haar").err
