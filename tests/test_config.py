import pytest

from sirenmdc.config import resources
from sirenmdc.config.loading import load
from sirenmdc.config.schema import Config


@pytest.mark.parametrize(
    ("name", "time", "floor", "samples"),
    [
        ("demo", 0.05, 50, 1000),
        ("paper", 1, 20, 5000),
        ("paper-recipe", 1, 60, 5000),
        ("et-year", 1, 8, 5000),
    ],
)
def test_init_writes_a_valid_preset_once(cli, tmp_path, name, time, floor, samples):
    assert cli("init", tmp_path, "--preset", name).status == 0
    config = load(tmp_path / "config.yaml")
    assert (config.observing_time_yr, config.snr_floor, config.pe.samples) == (time, floor, samples)
    assert cli("init", tmp_path, "--preset", name).is_refusal("exists")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it_gives_the_clean_ones_result(tmp_path, encoding):
    clean, typed = tmp_path / "clean.yaml", tmp_path / "typed.yaml"
    clean.write_text(
        "snr_cuts: [60]\nmethods: [mc]\ninjections: {count: 20000000}\npriors: {H0: [30, 90]}"
    )
    text = (
        "SNR_cuts: 60\r\n\r\nMethods: MC\r\ninjections:\r\n  Count: 2e7\r\npriors: {h0: [30, 90]}"
    )
    typed.write_bytes(text.encode(encoding))
    assert load(typed) == load(clean)


def test_paths_count_from_the_file_and_those_in_overrides_from_here(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/config.yaml").write_text("custodian: {public_key: key.pub}")
    monkeypatch.chdir(tmp_path)
    custodian = load(tmp_path / "a/config.yaml", ["custodian.folder=inbox"]).custodian
    assert custodian.public_key == [tmp_path / "a/key.pub"]
    assert custodian.folder == [tmp_path / "inbox"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["snr_cut=60"], "nearest known one is 'snr_cuts'"),
        (["priors.Om=[0.1, 0.5]"], "nearest known one is 'Om0'"),
        (["priors.H0=[90, 30]"], "priors.H0"),
        (["priors.Om0=[0.1, 2]"], "Om0 = 2 is outside"),
        (["priors.Om0=2"], "Om0 = 2 is outside"),
        (["priors.Om0=true"], "priors.Om0: write a number"),
        (["priors.Om0={mean: 0.3, std: 0.01}"], "unknown key 'std'"),
        (["priors.Om0={mean: 0.3, sigma: 0}"], "priors.Om0.sigma"),
        (["priors.H0={mean: 10, sigma: 1}"], "give its range"),
        (["fit.sampler=nuts"], "latent_sampler: nuts"),
        (["variants={../up: {}}"], "names a folder"),
        (["variants={a: {}, A: {}}"], "letter case"),
        (["variants.a.snr_cuts=[90]"], "90 is not in snr_cuts"),
        (["variants.a.fit.samplr=emcee"], "nearest known one is 'sampler'"),
        (["snr_cuts=[10]"], "below snr_floor"),
        (["snr_cuts=[]"], "snr_cuts"),
        (["methods=[mcc]"], "'mc'"),
        (["observing_time_yr=-1"], "observing_time_yr"),
        (["observing_time_yr=.nan"], "observing_time_yr"),
        (["observing_time_yr=true"], "observing_time_yr"),
        (["pe.samples=many"], "pe.samples"),
        (["pe=7"], "pe"),
        (["injections.count=1e15"], "injections.count"),
        (["fiducial.values.H0=70"], "blind: false"),
        (["seed"], "KEY=VALUE"),
        (["snr_cuts=[60"], "not YAML"),
        ([], "needs custodian.public_key"),
        (["custodian.public_key=absent.pub"], "absent.pub: no such file"),
        (["blind=false", "fiducial.yearly_count=[1, 1e12]"], "past the limit"),
        (["blind=false", "fiducial.values.R0=150"], "outside its prior"),
        (["blind=false", "snr_cuts=[60, 60000]"], "empty"),
        (["blind=false", "priors.H0=[100, 120]"], "no universe"),
    ],
)
def test_a_bad_config_is_refused_in_one_line(cli, tmp_path, settings, words):
    overrides = [f"--set={setting}" for setting in settings]
    assert cli("run", resources.preset("demo"), "--out", tmp_path, *overrides).is_refusal(words)
    assert not (tmp_path / "secret").exists()


def test_a_variant_changes_only_what_it_names(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "methods: [mc, latent]\nfit: {effective_samples: 300}\npriors: {H0: [50, 90]}\n"
        "variants:\n  bao: {priors: {om0: {Mean: 0.3, sigma: 0.01}}, snr_cuts: 60, methods: kde}\n"
        "  walkers: {fit: {sampler: emcee}}\nfixed_Om0:"
    )
    config = load(tmp_path / "config.yaml")
    config = Config.model_validate(config.model_dump(mode="json"))  # As a job receives it.
    plain, bao, walkers = (config.of_fit("mc", name) for name in (None, "bao", "walkers"))
    assert bao == plain._replace(priors=plain.priors | {"Om0": (0.01, 0.99, 0.3, 0.01)})
    assert walkers == plain._replace(sampler="emcee")
    assert (plain.effective_samples, plain.priors["H0"][:2]) == (300, (50, 90))
    assert [f.path for f in config.fits if f.variant == "bao"] == [
        "fits/snr60/kde-bao/posterior.h5"
    ]
    assert len(config.fits) == 4 + 1 + 4


def test_a_repeated_key_and_a_bad_option_are_refused(cli, tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 1\nseed: 2\n")
    assert cli("run", tmp_path / "config.yaml", "--out", tmp_path).is_refusal("line 2", "duplicate")
    assert cli("run", tmp_path / "config.yaml").is_refusal("--out")
    assert cli("init", tmp_path, "--preset", "huge").is_refusal("choose from")
