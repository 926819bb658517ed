"""An import is the env's own game, or it is refused."""

import pytest

from disguises import SECRETS, Disguised, verdict

SAMPLES = pytest.mark.parametrize("samples", [None, 25])


@SAMPLES
def test_an_honest_env_gives_its_own_game(samples):
    verdicts = [verdict(Disguised(seed, random=bool(samples)), samples) for seed in range(16)]
    assert verdicts == ["true"] * 16


@SAMPLES
@pytest.mark.parametrize("secret", SECRETS)
def test_an_env_with_a_secret_gives_no_wrong_game(secret, samples):
    verdicts = [verdict(Disguised(seed, bool(samples), secret), samples) for seed in range(6)]
    assert "wrong" not in verdicts
