"""Making Gymnasium before 1.4 count the episodes of a vector env that resets in the same step.

Its `RecordEpisodeStatistics` takes the step after an episode's end for a reset, and drops its
reward. RLlib pins such a release, so asking for 1.4 would shut its users out.
"""

import time
from functools import cache, wraps
from typing import Any

import gymnasium
from gymnasium.wrappers.vector import RecordEpisodeStatistics


@cache
def mend_episode_statistics(kind: type) -> None:
    """Make the wrapper count rightly around envs of this kind. Around others it is unchanged."""
    if tuple(map(int, gymnasium.__version__.split(".")[:2])) >= (1, 4):
        return
    plain_step = RecordEpisodeStatistics.step

    @wraps(plain_step)
    def step(self: Any, actions: Any) -> Any:
        if isinstance(self.unwrapped, kind):
            ended, self.prev_dones = self.prev_dones, self.prev_dones & False
            self.episode_returns[ended] = self.episode_lengths[ended] = 0
            self.episode_start_times[ended] = time.perf_counter()
        return plain_step(self, actions)

    RecordEpisodeStatistics.step = step  # type: ignore[method-assign]
