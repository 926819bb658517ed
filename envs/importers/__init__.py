"""Games from other libraries.

One rule holds for all: an import returns only what it has seen its source do, and raises
`ValueError` where it cannot. Before it returns, it compares fresh episodes with its tables.

    pettingzoo, openspiel    the two entry points
    episodes, steering, log  finding an env's game by playing it
    search                   finding OpenSpiel's game by copying its states
    probes, dependence       the check: how fresh episodes play, and the test of a sampled import
    evidence                 the refusals that show two histories
    views, information       what each agent was shown, and whether that hides anything
    keys, findings           the names of states, and the game that all this makes
"""
