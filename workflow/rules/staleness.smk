"""Have Snakemake remake what is out of date by its content, and nothing else.

A workflow calls `judge` with its products, and each rule takes its input from `made_from`.
"""

from functools import cache, partial

from snakemake.settings.enums import RerunTrigger

from sirenmdc import caches
from sirenmdc.pipeline.runtime import products, staleness

PRODUCTS, STALE, FORCED = [], set(), set()


def judge(workflow_products):
    if workflow.is_main_process:
        with one_line_errors():
            PRODUCTS.extend(workflow_products)
            STALE.update(staleness.out_of_date(PRODUCTS))


def made_from(**inputs):
    """A rule's inputs. Each is `ancient`, so that its date counts for nothing, unless it is stale."""

    def marked(files, wildcards):
        if callable(files):
            return [mark(path) for path in files(wildcards)]
        if isinstance(files, list):
            return [mark(str(path).format(**wildcards)) for path in files]
        return mark(str(files).format(**wildcards))

    def mark(path):
        # Snakemake would not follow a job with those that take its output as an ancient input.
        return path if path in _force_stale() else ancient(path)

    def nothing(wildcards):
        _force_stale()
        return []

    return {name: partial(marked, files) for name, files in inputs.items()} or {"none": nothing}


@cache
def _force_stale():
    """Force the stale files' jobs, and return those files. The graph must be under construction.

    `--forcerun` cannot do this, since it would make each of those files a target too.
    """
    dag = workflow.dag
    # Whatever the profile says, Snakemake's records of earlier settings and inputs do not count.
    workflow.dag_settings.rerun_triggers = frozenset({RerunTrigger.MTIME})
    # Every file is whole or absent, so one whose job was killed is judged like any other.
    dag.ignore_incomplete = workflow.dag_settings.force_incomplete = True
    rules = {rule.name for rule in dag.forcerules}
    FORCED.update(one.path for one in PRODUCTS if rules & set(one.rules) or str(one.path) in dag.forcefiles)
    paths = {str(path) for path in staleness.with_descendants(PRODUCTS, STALE | FORCED) if path.exists()}
    dag.forcefiles.update(paths)
    return paths


onstart:
    caches.prune()
    for job in workflow.dag.needrun_jobs():
        if job.rule.name == "fit":
            staleness.set_aside(Path(job.output[0]), is_forced=Path(job.output[0]) in FORCED)
