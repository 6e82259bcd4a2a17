"""What `compare` runs: each policy at each choice of settings, made afresh for each seed."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from dynucb.policies import (
    PolicyLike,
    describe,
    is_learner,
    is_policy,
    restarted,
    seeded_copy,
    settings_of,
)

MAX_RUNS = 1_000_000


class Spec(NamedTuple):
    name: str
    template: Any
    settings: dict[str, Any]

    def start(self, seed: int) -> Any:
        """A policy for one run. The template is not changed."""
        if is_learner(self.template) and not self.template.n_updates:
            return restarted(self.template, **self.settings, seed=seed)
        policy = seeded_copy(self.template, seed)
        if self.settings:
            policy.set_params(**self.settings)
        return policy

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Say in an error which policy it came from."""
        try:
            yield
        except (TypeError, ValueError) as error:
            error.add_note(f"This was {self.name}, with settings {self.settings!r:.200}.")
            raise


def grid_of(policies: Any, settings: Any, n_seeds: int) -> list[Spec]:
    """Cross each policy with the values of those settings that it has."""
    grid = _checked_grid({} if settings is None else settings)
    templates = _named(policies, grid)
    own = {name: settings_of(policy).keys() for name, policy in templates.items()}
    if unknown := [key for key in grid if not any(key in keys for keys in own.values())]:
        known = sorted(set().union(*own.values()) - {"seed"})
        raise ValueError(f"no policy has the setting {unknown[0]!r}. They have {known}.")
    grids = {name: {key: grid[key] for key in grid if key in own[name]} for name in templates}
    runs = n_seeds * sum(math.prod(map(len, grid.values())) for grid in grids.values())
    if runs > MAX_RUNS:
        raise ValueError(f"these are {runs:,} runs, and the limit is {MAX_RUNS:,}")
    specs = [
        Spec(name, templates[name], dict(zip(grid, values, strict=True)))
        for name, grid in grids.items()
        for values in itertools.product(*grid.values())
    ]
    for spec in specs:
        if spec.settings:
            with spec.blamed():
                spec.start(0)  # A bad value should not wait for its turn to be found.
    return specs


def _named(policies: Any, varied: Container[str]) -> dict[str, PolicyLike]:
    """Policies without names take that of their class, with their own settings if they share it."""
    if isinstance(policies, Mapping):
        named = [(str(name), policy) for name, policy in policies.items()]
    else:
        listed = list(policies) if isinstance(policies, Iterable) else [policies]
        kinds = Counter(type(p) for p in listed if hasattr(p, "get_params"))
        named = [
            (describe(p, varied) if kinds[type(p)] > 1 else type(p).__name__, p) for p in listed
        ]
    if not named:
        raise ValueError("there are no policies to compare")
    for _, policy in named:
        if not is_policy(policy):
            raise TypeError(f"policies must be made ones, such as DynUCB(25), not {policy!r:.80}")
    name, count = Counter(name for name, _ in named).most_common(1)[0]
    if count > 1:
        raise ValueError(f"two policies are called {name}. Pass a dict that names them apart.")
    return dict(named)


def _checked_grid(settings: Any) -> dict[str, list[Any]]:
    if not isinstance(settings, Mapping):
        raise TypeError(f"settings must map names to lists of values, but it is {settings!r:.80}")
    if "seed" in settings:
        raise ValueError("seed is not a setting to vary. Pass seeds=.")
    grid = {}
    for name, values in settings.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"settings[{name!r}] must be a list of values, not {values!r:.80}")
        grid[name] = [value.item() if isinstance(value, np.generic) else value for value in values]
        if not grid[name]:
            raise ValueError(f"settings[{name!r}] has no values")
    return grid
