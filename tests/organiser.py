"""The workflow's secret stages, called directly."""

from sirenmdc.blinding import sealing
from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.loading import validate
from sirenmdc.pipeline.runtime.startup import start
from sirenmdc.pipeline.steps.draw import draw
from sirenmdc.pipeline.steps.observe import observe
from sirenmdc.pipeline.steps.population import populate
from sirenmdc.pipeline.steps.snr import compute_snr


class Organiser:
    def __init__(self, root, response_file, **settings):
        self.settings = {"observing_time_yr": 5e-4, "snr_cuts": [20]} | settings
        self.config, self.layout = validate(self.settings, root), Layout(root)
        self.response_file = response_file
        root.mkdir(exist_ok=True)

    def simulate(self, n_shards=1):
        config, vault = self.config, Vault(self.layout.secret)
        drawn, population, observed = (
            vault.folder / name for name in ("d.enc", "p.enc", "observed.enc")
        )
        shards = [vault.folder / f"snr{i}.enc" for i in range(n_shards)]
        draw(config, vault, drawn)
        populate(config, vault, drawn, population)
        for i, shard in enumerate(shards):
            compute_snr(config, vault, population, i, n_shards, shard)
        observe(config, vault, drawn, population, shards, self.response_file, observed)
        return vault.read(observed)["truth"].tobytes()

    def run(self):
        """What the workflow does."""
        start(self.config, self.layout.root)
        if not self.layout.public.exists():
            self.simulate()
            sealing.commit(self.config, self.layout, self.layout.secret / "observed.enc")
        return sealing.finish(self.config, self.layout)
