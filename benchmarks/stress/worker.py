"""One process: it audits and acts, in random order, until it is killed."""

import logging
import random

import holdover

IDLE = -1


def work(worker, workloads, doing, seed):
    logging.getLogger("holdover").setLevel(logging.ERROR)
    chance = random.Random(seed)
    with holdover.open() as hold:
        while True:
            kind = chance.randrange(len(workloads))
            # Before the act, which would hide a lost write by writing over it.
            workloads[kind].audit(hold, worker)
            doing[worker] = kind
            workloads[kind].act(hold, worker, chance)
            doing[worker] = IDLE
