rule detector:
    """Tabulate the network's response: the fast S/N, its distribution, and the stand-ins."""
    input:
        **made_from(),
    output:
        "detector/response.h5",
    priority: 5
    resources:
        **asks(lambda _: NEEDS.detector()),
    conda:
        environment("detector")
    script:
        "../../scripts/detector.py"
