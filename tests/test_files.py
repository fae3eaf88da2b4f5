import os
import shutil

import h5py
import numpy as np
import pytest

from sirenmdc.errors import UserError
from sirenmdc.io.catalogs import COORDINATES, Draws, Samples
from sirenmdc.io.events import write_events
from sirenmdc.io.files import replacing
from sirenmdc.io.posterior import Posterior
from sirenmdc.io.tables import Table
from sirenmdc.models.parameters import NAMES


@pytest.mark.parametrize(
    "text",
    [
        "a,H0\n1.5,70\n-2,80\n",
        "\ufeffA , h0\r\n1.5, 70\r\n\r\n,\r\n-2,8e1\r\n",
        "My points\n\nH0;a;note\n70;1,5;x\n80;-2;y",
        '# a\tH0\n1.5\t70\n# a comment\n"-2"\t80\n',
        "a   H0\n1.5  70\n-2   80\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    numbers = Table(tmp_path / "table.csv", ["a", "H0"]).numbers
    assert {name: list(values) for name, values in numbers.items()} == {
        "a": [1.5, -2],
        "H0": [70, 80],
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n1,2", "no column named H0"),
        ("a,H0\n", "no rows"),
        ("a,H0\n1,70\n2,\n", "line 3: H0 is ''"),
        ("a,H0\n1,5,70\n", "line 2: 3 values under 2 names"),
        ("a,H0\n#VALUE!,70\n2,80\n", "line 2: a is '#VALUE!'"),
        ("a,H0,h0\n1,2,3\n", "two columns named H0"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, words):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(UserError, match=words):
        Table(tmp_path / "table.csv", ["a", "H0"])


def test_a_users_text_stays_text(tmp_path):
    (tmp_path / "in.csv").write_text("Name,a,b\n=1+1,2,-3\n")
    Table(tmp_path / "in.csv", ["a"]).write(tmp_path / "out.csv", {"snr": [4]}, keep=True)
    assert (tmp_path / "out.csv").read_text() == "a,Name,b,snr\n2.0,'=1+1,-3,4\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(path) as partial:
        partial.write_text(f"{partial.write_text('half') / 0}")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def change(name, row=None, value=None):
    def edit(path):
        with h5py.File(path, "r+") as file:
            if name in file.attrs:
                file.attrs[name] = value
            elif row is not None:
                file[name][row] = value
            else:
                del file[name]
                if value is not None:
                    file[name] = value

    return edit


@pytest.mark.parametrize("command", ["loglike", "fit"])
@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("events", os.remove, "no such file"),
        ("events", lambda path: os.truncate(path, 200_000), "truncated"),
        ("injections", lambda path: os.truncate(path, 200_000), "truncated"),
        ("events", change("kind", value="injections"), "kind"),
        ("events", change("format_version", value=99), "format version 99"),
        ("events", change("offsets", value=[0]), "no events"),
        ("events", change("offsets", 3, 0), "offsets"),
        ("events", change("log_prior"), "log_prior"),
        ("events", change("snr_cut", value=20.0), "below the floor"),
        ("events", change("snr_cut", value=1e9), "no injection passes"),
        (
            "events",
            change("luminosity_distance", 1200, np.nan),
            "event 2 has a luminosity_distance",
        ),
        ("events", change("mass_2_det", 0, 1e4), "event 0 has mass_2_det above"),
        ("injections", change("log_draw_density", 5, np.inf), "injection 5"),
        ("injections", change("total_generated", value=10), "total_generated"),
    ],
)
def test_bad_catalogues_are_refused_and_the_output_kept(
    cli, data, tmp_path, command, name, edit, words
):
    files = {
        kind: shutil.copyfile(data / f"{kind}.h5", tmp_path / kind)
        for kind in ("events", "injections")
    }
    edit(files[name])
    (out := tmp_path / "out").write_text("finished")
    options = [f"--{kind}={path}" for kind, path in files.items()]
    options += ["--points", data / "icarogw.csv"] if command == "loglike" else []
    assert cli(command, *options, "--out", out).is_refusal(words)
    assert out.read_text() == "finished"


def test_fit_writes_a_posterior_within_the_configs_priors(cli, data, tmp_path):
    (tmp_path / "config.yaml").write_text(
        "fit: {effective_samples: 100}\n"
        "priors: {H0: [60, 70], Om0: [0.2, 0.3], z_p: [1.9, 2.1], kappa: [2.9, 3.1], "
        "mu_g: [35, 37], sigma_g: [6, 7], m_high: [140, 150], m_low: [4, 4.2], delta_m: [8, 9], "
        "alpha: [2.5, 3.4], beta: [0.5, 1], gamma: [2, 3]}"
    )
    files = "--events", data / "events.h5", "--injections", data / "injections.h5"
    options = "--method", "mc", "--config", tmp_path / "config.yaml", "--out", tmp_path / "out.h5"
    assert cli("fit", *files, *options).status == 0
    posterior = Posterior.read(tmp_path / "out.h5")
    assert posterior.converged
    assert set(posterior.samples) == set(NAMES)
    assert 60 <= posterior.samples["H0"].min() < posterior.samples["H0"].max() <= 70
    assert {"method", "sampler", "snr_cut", "wall_time_s", "inputs"} <= set(posterior.attributes)


def test_an_output_never_replaces_an_input(cli, data, tmp_path):
    sources = shutil.copyfile(data / "sources.csv", tmp_path / "sources.csv")
    assert cli("fisher", sources, "--out", sources).is_refusal("also an input")


@pytest.mark.parametrize("n_events", [1, 64, 65, 150])
def test_each_events_samples_are_written_to_its_own_rows(tmp_path, n_events):
    rng = np.random.default_rng(n_events)
    counts = rng.integers(1, 9, n_events)
    columns = rng.random((5, counts.sum()))
    parts = np.split(columns, np.cumsum(counts)[:-1], axis=1)
    samples = (Samples(Draws(*part[:4]), {"tcoal": part[4]}) for part in parts)
    write_events(tmp_path / "events.h5", samples, counts, list(map(str, range(n_events))), None, {})
    with h5py.File(tmp_path / "events.h5") as file:
        found = [file[name][:] for name in (*COORDINATES, "log_prior")]
        assert np.array_equal(found, columns[:4].astype(np.float32))
        assert np.array_equal(file["tcoal"], columns[4])


def test_samples_that_would_be_filed_under_another_event_are_refused(tmp_path):
    samples = [Samples(Draws(*np.ones((4, size)))) for size in (3, 5)]
    with pytest.raises(ValueError, match="do not match their counts"):
        write_events(tmp_path / "events.h5", samples, np.array([5, 3]), ["a", "b"], None, {})
    assert not (tmp_path / "events.h5").exists()
