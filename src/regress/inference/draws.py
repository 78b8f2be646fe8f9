"""The weights of a wild bootstrap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from regress.covariance.scores import Scores
from regress.errors import choose, generator, whole
from regress.numerics import Floats

MAX_REPS = 10_000_000
WEIGHTS = {
    "Rademacher": np.array([1.0, -1.0]),
    "Webb": np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [1, 1, 1, -1, -1, -1],  # Webb (2023)
}


@dataclass(frozen=True)
class Draws:
    """The weights, a row for each draw; without a generator, every combination in turn."""

    cluster: str | None
    weights: str
    size: int
    reps: int
    rng: np.random.Generator | None

    @classmethod
    def of(cls, scores: Scores, cluster: str | None, reps: int, weights: str, seed: Any) -> Self:
        reps, weights = whole("reps", reps, 1, MAX_REPS), choose("weights", weights, WEIGHTS)
        rng = generator(seed)
        size = len(scores.sample.groups[cluster,]) if cluster else int(scores.nobs)
        if size < 64 and (every := len(WEIGHTS[weights]) ** size) <= reps:
            return cls(cluster, weights, size, every, None)
        return cls(cluster, weights, size, reps, rng)

    def __iter__(self) -> Iterator[Floats]:
        """First the sample itself, whose weights are all 1."""
        values, size, rng = WEIGHTS[self.weights], self.size, self.rng
        step, base = max(2**16 // size, 8), len(values)
        signs = values[np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)]
        yield np.ones((1, size))
        with tqdm(total=self.reps, desc="Bootstrap", delay=3, leave=False) as progress:
            for start in range(0, self.reps, step):
                draws = min(step, self.reps - start)
                if rng is None:
                    yield values[np.c_[start : start + draws] // base ** np.arange(size) % base]
                elif base == 2:  # eight signs from each random byte
                    chosen = rng.integers(256, size=-(-draws * size // 8))
                    yield signs.take(chosen, axis=0).ravel()[: draws * size].reshape(draws, size)
                else:
                    yield values.take(rng.integers(base, size=(draws, size)))
                progress.update(draws)

    def share(self, extreme: int) -> float:
        """The p-value. Random draws count the sample as one more."""
        is_random = self.rng is not None
        return (extreme + is_random) / (self.reps + is_random)
