"""Interleaved timing: many short rounds, so that drift and noise fall on every contender alike."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median, quantiles


@dataclass
class Job:
    """`run(*case)` is one operation. Each round takes the next `batch` of `cases`.

    Without a `batch`, the warm-up picks one that lasts about 4 ms, for quick and slow jobs alike.
    """

    run: Callable
    cases: Sequence[tuple]
    batch: int | None = None

    def warm_up(self):
        given, self.batch = self.batch, self.batch or 32
        quickest = min(map(self.seconds, range(3)))
        self.batch = given or ceil(0.004 / quickest)

    def seconds(self, round_number):
        start = round_number * self.batch
        cases = [self.cases[(start + i) % len(self.cases)] for i in range(self.batch)]
        run = self.run
        # The job before this one has left the processor's caches full of its own code.
        for case in self.cases[-1 : -1 - self.batch // 8 : -1]:
            run(*case)
        # CPU time leaves out the moments when another process had the core.
        began = time.thread_time()
        for case in cases:
            run(*case)
        return (time.thread_time() - began) / self.batch


@dataclass
class Ratio:
    """The median of the rounds' ratios, and the quartiles around it."""

    low: float
    value: float
    high: float

    @classmethod
    def of(cls, tops, bottoms):
        return cls.among([top / bottom for top, bottom in zip(tops, bottoms, strict=True)])

    @classmethod
    def among(cls, ratios):
        return cls(*quantiles(ratios, n=4, method="inclusive"))


class Timings:
    """Each contender's seconds for one operation, round by round."""

    def __init__(self, samples):
        self.samples = samples

    def micros(self, name):
        return median(self.samples[name]) * 1e6

    def ratio(self, top, bottom):
        return Ratio.of(self.samples[top], self.samples[bottom])


def interleave(jobs, rounds):
    """Time every job once a round, in an order that is shuffled each round."""
    shuffle = random.Random(0).shuffle
    names = list(jobs)
    samples = {name: [] for name in names}
    for job in jobs.values():
        job.warm_up()
    for number in range(rounds):
        shuffle(names)
        for name in names:
            samples[name].append(jobs[name].seconds(number))
    return Timings(samples)
