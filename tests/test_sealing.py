"""The secret stages and the seal, called directly so that a crash can be planted anywhere."""

import json
import os
import shutil
from itertools import count

import numpy as np
import pytest

from sirenmdc.blinding import envelope, keys, sealing
from sirenmdc.blinding.challenge import Challenge
from sirenmdc.blinding.truth import Truth
from sirenmdc.blinding.vault import Vault, discreet
from sirenmdc.errors import UserError
from sirenmdc.pipeline.steps.draw import draw


class Killed(BaseException):
    pass


def delivered_truth(folder, private):
    (path,) = folder.glob("*/envelope.bin")
    return envelope.unseal(path.read_bytes(), keys.read_private(private))


@pytest.mark.slow
def test_a_kill_at_any_write_neither_loses_nor_redraws_the_truth(organiser, key_pair, monkeypatch):
    simulated = organiser("simulated")
    truth = simulated.simulate()
    for fatal in count():
        run, calls = organiser(f"run{fatal}"), count()
        shutil.copytree(simulated.layout.root, run.layout.root, dirs_exist_ok=True)

        def dying(function, calls=calls, fatal=fatal):
            def call(*arguments, **options):
                if next(calls) == fatal:
                    raise Killed
                return function(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in "fsync", "rename", "replace", "unlink", "rmdir":
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                sealing.commit(run.config, run.layout, run.layout.secret / "observed.enc")
                sealing.finish(run.config, run.layout)
                break
            except Killed:
                pass
        assert run.run().id == run.layout.marker.read_text().strip()
        assert delivered_truth(run.layout.outbox, key_pair[0]) == truth
        assert not run.layout.secret.exists()
    assert fatal > 25


def test_a_failed_delivery_keeps_the_vault_and_resumes(organiser, key_pair, tmp_path):
    second = keys.generate(tmp_path / "second")
    folders = [tmp_path / "inbox-a", tmp_path / "inbox-b"]
    run = organiser(custodian={"public_key": [key_pair[1], second[1]], "folder": folders})
    truth = run.simulate()
    sealing.commit(run.config, run.layout, run.layout.secret / "observed.enc")
    folders[1].write_text("a file in the way")
    with pytest.raises(UserError, match="cannot deliver"):
        run.run()
    assert Vault(run.layout.secret).exists
    assert not run.layout.marker.exists()
    folders[1].unlink()
    run.run()
    assert delivered_truth(folders[0], key_pair[0]) == truth
    assert delivered_truth(folders[1], second[0]) == truth
    assert not run.layout.secret.exists()


def test_a_folder_named_after_sealing_gets_its_parcel(organiser, key_pair, tmp_path):
    challenge = organiser().run()
    (tmp_path / "late" / challenge.id[:16]).mkdir(parents=True)
    run = organiser(custodian={"public_key": key_pair[1], "folder": tmp_path / "late"})
    run.run()
    assert delivered_truth(tmp_path / "late", key_pair[0]) == delivered_truth(
        run.layout.outbox, key_pair[0]
    )


def test_blinded_truths_differ_and_their_size_does_not(organiser):
    first, second = (organiser(name).simulate() for name in "ab")
    assert Truth.from_bytes(first).values != Truth.from_bytes(second).values
    assert len(first) == len(second)


def test_an_open_challenge_follows_from_its_seed_whatever_the_shards(organiser):
    first = organiser("a", blind=False).simulate()
    assert organiser("b", blind=False).simulate(n_shards=3) == first
    assert organiser("c", blind=False, seed=1).simulate() != first


@pytest.mark.parametrize("sealed", [False, True])
def test_generation_settings_are_locked_at_the_draw(organiser, tmp_path, sealed):
    (organiser().run if sealed else organiser().simulate)()
    with pytest.raises(UserError, match="snr_floor was locked"):
        organiser(snr_floor=15).run()
    with pytest.raises(UserError, match=r"custodian\.public_key was locked"):
        organiser(custodian={"public_key": keys.generate(tmp_path / "other")[1]}).run()
    organiser(seed=5, priors={"H0": [30, 150]}, pe={"samples": 100}).run()


@pytest.mark.parametrize("name", ["challenge.json", "observations.h5", "envelope.bin"])
def test_a_missing_or_altered_sealed_file_is_an_error(organiser, name):
    run = organiser()
    run.run()
    path = run.layout.public / name
    content = path.read_bytes()
    path.unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        run.run()
    path.write_bytes(content + b" ")
    with pytest.raises(UserError, match=name):
        run.run()


def test_a_lost_public_folder_is_not_drawn_again(organiser):
    run = organiser()
    challenge = run.run()
    run.layout.marker.unlink()
    assert run.run() == challenge == Challenge.read(run.layout.public)
    shutil.rmtree(run.layout.public)
    with pytest.raises(UserError, match="was sealed"):
        run.run()


def test_sealing_never_deletes_a_users_file(organiser):
    run = organiser()
    private = keys.generate(run.layout.secret)[0]
    with pytest.raises(UserError, match="move"):
        run.run()
    run.simulate()
    sealing.commit(run.config, run.layout, run.layout.secret / "observed.enc")
    run.run()
    assert {path.name for path in run.layout.secret.iterdir()} == {private.name, "custodian.pub"}


def test_a_crash_in_a_secret_stage_quotes_no_value():
    with pytest.raises(SystemExit, match="ValueError at test_sealing") as stop, discreet():
        float("H0 is 67.123")
    assert "67.123" not in str(stop.value)
    assert stop.value.__suppress_context__


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.key", b""),
        ("run.key", bytes(32)),
        ("run.key", bytes(range(31))),
        ("run.key", bytes(range(32))),
        ("settings.json", b""),
    ],
)
def test_a_damaged_vault_is_refused_at_the_start_and_by_the_draw(organiser, name, content):
    run = organiser()
    vault = Vault(run.layout.secret)
    draw(run.config, vault, vault.folder / "draw.enc")
    (vault.folder / "draw.enc").unlink()
    (vault.folder / name).write_bytes(content)
    for attempt in run.run, run.simulate:
        with pytest.raises(UserError, match=f"{name} is damaged"):
            attempt()
    assert not list(vault.folder.glob("*.enc"))


def test_the_draws_range_is_recorded_as_it_was_at_the_draw(organiser):
    truth = Truth.from_bytes(organiser(priors={"H0": [71.2, 71.3]}).simulate())
    run = organiser()
    run.run()
    bounds = json.loads((run.layout.public / "challenge.json").read_text())["draw_bounds"]
    assert (bounds["H0"], bounds["Om0"]) == ([71.2, 71.3], [0.2, 0.4])
    assert all(bounds[name][0] < value < bounds[name][1] for name, value in truth.values.items())


def test_a_users_posterior_is_locked_by_its_content(organiser, tmp_path):
    path, rng = tmp_path / "mine.csv", np.random.default_rng(0)
    run = organiser(fiducial={"posterior": path})
    np.savetxt(path, rng.normal([3, 30], 0.1, (500, 2)), header="alpha mpp")
    draw(run.config, Vault(run.layout.secret), run.layout.secret / "draw.enc")
    np.savetxt(path, rng.normal([3, 30], 0.001, (500, 2)), header="alpha mpp")
    with pytest.raises(UserError, match="posterior's SHA-256 was locked"):
        run.run()
