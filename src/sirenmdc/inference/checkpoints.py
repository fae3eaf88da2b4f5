"""What a fit carries through its steps: random numbers, checkpoints and a progress bar.

Every step has a name, and takes its random numbers from that name. A fit that is resumed from its
checkpoints therefore ends on the very samples that it would have had.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.randomness import Seed, generator

State = dict[str, Array]
SAVE_EVERY_S = 10.0
_KEPT_DRAWS = 1000


@dataclass
class _Ledger:
    progress: tqdm
    common: Path | None
    keep_draws: Callable[[Array], None] | None
    draws: Array | None = None
    to_points: Callable[[Array], Array] | None = None
    calls: int = 0
    began: float = field(default_factory=time.monotonic)
    saved: float = field(default_factory=time.monotonic)
    states: dict[str, tuple[int, State]] = field(default_factory=dict)
    unsaved: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Run:
    seed: Seed
    folder: Path | None  # of the checkpoints, which must be of this very fit
    _ledger: _Ledger
    name: str = "fit"

    @classmethod
    def start(
        cls,
        seed: Seed,
        folder: Path | None = None,
        progress: tqdm | None = None,
        common: Path | None = None,
        keep_draws: Callable[[Array], None] | None = None,
    ) -> Run:
        """`common` is how the names of the `shared` steps' files begin.

        `keep_draws` is given the latest draws, as rows of hyperparameters, at each checkpoint.
        """
        bar = tqdm(disable=True) if progress is None else progress
        return cls(seed, folder, _Ledger(bar, common, keep_draws))

    def at(self, *names: str | int) -> Run:
        return Run(self.seed, self.folder, self._ledger, "-".join(map(str, (self.name, *names))))

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return generator(self.seed, self.name, *purpose)

    @property
    def calls(self) -> int:
        """Points at which a likelihood was evaluated, before a resume too."""
        return self._ledger.calls

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._ledger.began

    def count(self, calls: int) -> None:
        self._ledger.calls += calls
        self._ledger.progress.update(calls)

    def describe(self, activity: str) -> None:
        self._ledger.progress.set_postfix_str(activity, refresh=False)

    def note_draws(
        self, position: Array, to_points: Callable[[Array], Array] | None = None
    ) -> None:
        """Remember the latest draws, and how to read them, in case the fit does not end."""
        ledger = self._ledger
        ledger.draws, ledger.to_points = position, to_points or ledger.to_points

    def keep_draws(self) -> None:
        """Hand over some hundreds of the latest draws, if there are any."""
        ledger = self._ledger
        if ledger.keep_draws and ledger.to_points and ledger.draws is not None:
            rows = ledger.draws.reshape(-1, ledger.draws.shape[-1])
            ledger.keep_draws(ledger.to_points(rows[:: -(-len(rows) // _KEPT_DRAWS)]))

    def once(self, work: Callable[[np.random.Generator], State]) -> State:
        return self.iterate(work, lambda state, _: state, lambda _: True)

    def shared(self, work: Callable[[np.random.Generator], State]) -> State:
        """For a step that other fits would do alike: the first to end leaves it for the rest.

        Its calls and seconds count for each of them.
        """
        start = self._ledger.common
        common = start and start.with_name(f"{start.name}-{self.name}.h5")
        if common and (saved := self._read(common)):
            return saved[1]
        state = self.once(work)
        if common:
            self._write(common, 0, state)
        return state

    def iterate(
        self,
        start: Callable[[np.random.Generator], State],
        advance: Callable[[State, np.random.Generator], State],
        done: Callable[[State], bool],
    ) -> State:
        """Advance from wherever this step was left, until it is done."""
        step, state = self.load() or (0, self.save(0, start(self.rng())))
        while not done(state):
            step += 1
            state = self.save(step, advance(state, self.rng(step)))
        return state

    def load(self) -> tuple[int, State] | None:
        states = self._ledger.states
        if self.name not in states and self.folder:  # noqa: SIM102
            if saved := self._read(self.folder / f"{self.name}.h5"):
                states[self.name] = saved
        return states.get(self.name)

    def save(self, step: int, state: State) -> State:
        """Keep the state, and every few seconds write to disk all that is new."""
        ledger = self._ledger
        ledger.states[self.name] = step, state
        ledger.unsaved.add(self.name)
        if self.folder and time.monotonic() - ledger.saved >= SAVE_EVERY_S:
            # In the order in which they began, so that no step on disk rests on one that is not.
            for name in filter(ledger.unsaved.__contains__, ledger.states):
                self._write(self.folder / f"{name}.h5", *ledger.states[name])
            ledger.unsaved.clear()
            self.keep_draws()
            ledger.saved = time.monotonic()
        return state

    def _read(self, path: Path) -> tuple[int, State] | None:
        """A checkpoint that is missing or damaged is work to be done again."""
        ledger = self._ledger
        with suppress(UserError), hdf5.reading(path, "checkpoint") as file:
            saved = int(file.attrs["step"]), {name: file[name][()] for name in file}
            self.count(max(0, int(file.attrs["calls"]) - ledger.calls))
            ledger.began = min(ledger.began, time.monotonic() - file.attrs["seconds"])
            return saved
        return None

    def _write(self, path: Path, step: int, state: State) -> None:
        header = {"step": step, "calls": self.calls, "seconds": self.seconds}
        with hdf5.writing(path, "checkpoint", header) as file:
            hdf5.put(file, state)
