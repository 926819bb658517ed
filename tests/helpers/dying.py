"""Games whose making kills the worker. Workers import this module by name."""

import os
import signal

import markov_ce as mc


def always():
    os.kill(os.getpid(), signal.SIGKILL)


def once(marker):
    if not marker.exists():
        marker.touch()
        always()
    return mc.make_game("garnet")
