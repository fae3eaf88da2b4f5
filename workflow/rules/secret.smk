from math import ceil

from sirenmdc.blinding.fiducial import source_ceiling

SNR_SHARDS = ceil(source_ceiling(settings) / (60_000 if settings.snr.backend == "jax" else 10_000))


rule draw:
    input:
        **made_from(),
    output:
        "secret/draw.enc",
    priority: 5
    resources:
        **asks(lambda _: NEEDS.light()),
    conda:
        environment("draw")
    script:
        "../../scripts/draw.py"


rule population:
    input:
        **made_from(drawn="secret/draw.enc"),
    output:
        "secret/population.enc",
    priority: 5
    resources:
        **asks(lambda _: NEEDS.light()),
    conda:
        environment("population")
    script:
        "../../scripts/population.py"


rule snr:
    input:
        **made_from(population="secret/population.enc"),
        # In a small challenge it is quicker to wait for the waveform that `detector` compiles.
        compiled=[ancient("detector/response.h5")] if IS_SMALL else [],
    output:
        "secret/snr-{shard}.enc",
    params:
        n_shards=SNR_SHARDS,
    priority: 5
    resources:
        **asks(lambda _: NEEDS.snr(SNR_SHARDS)),
    conda:
        environment("snr")
    script:
        "../../scripts/snr.py"


rule observe:
    input:
        **made_from(
            drawn="secret/draw.enc",
            population="secret/population.enc",
            snr=expand("secret/snr-{shard}.enc", shard=range(SNR_SHARDS)),
            response="detector/response.h5",
        ),
    output:
        "secret/observed.enc",
    priority: 5
    resources:
        **asks(lambda _: NEEDS.observe()),
    conda:
        environment("observe")
    script:
        "../../scripts/observe.py"


rule seal:
    """Snakemake deletes a failed job's outputs, so no sealed file is declared as one."""
    # It delivers the envelope, perhaps by mail, and a compute node may have no network.
    localrule: True
    input:
        **made_from(observed="secret/observed.enc"),
    output:
        str(LAYOUT.marker),
    priority: 5
    resources:
        **asks(lambda _: NEEDS.light()),
    conda:
        environment("seal")
    script:
        "../../scripts/seal.py"
