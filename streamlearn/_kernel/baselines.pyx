"""Naive predictions for each key. They learn a label when the model does, and no sooner."""

from libc.math cimport NAN

import numpy as np


cdef struct Guess:
    double weight, mean, last


cdef class Baselines:
    """The running mean, and the last label. `guess` writes a number for each of the `names`."""

    tag = "mean-and-last/1"
    names = ("mean", "last")

    def __init__(self):
        self.table = np.zeros((0, sizeof(Guess) // sizeof(double)))

    cdef int reserve(self, Py_ssize_t key, Py_ssize_t width) except -1 nogil:
        if key >= self.table.shape[0] or width > self.table.shape[1]:
            with gil:
                self.grow(key, width)
        self.keys = max(self.keys, key + 1)
        return 0

    def grow(self, key, width):
        rows, columns = self.table.shape[0], self.table.shape[1]
        self.table = np.pad(self.table, [(0, (key + 1) * (key >= rows)), (0, max(0, width - columns))])

    cdef int guess(self, const Event* event, double* guesses) except -1 nogil:
        self.reserve(event.key, 0)
        cdef Guess* guess = <Guess*>&self.table[event.key, 0]
        guesses[0], guesses[1] = guess.mean, guess.last
        return 0

    cdef int learn(self, const Event* event) except -1 nogil:
        self.reserve(event.key, 0)
        cdef Guess* guess = <Guess*>&self.table[event.key, 0]
        if event.sample_weight > 0:
            guess.weight += event.sample_weight
            guess.mean += event.sample_weight / guess.weight * (event.y - guess.mean)
            guess.last = event.y
        return 0

    def state(self):
        table = np.asarray(self.table)[: self.keys]
        return {"tag": self.tag, "width": table.shape[1], "table": table.ravel()}

    def restore(self, state):
        if state["tag"] != self.tag or state["width"] < self.table.shape[1]:
            raise ValueError(f"the baselines are not {self.tag}")
        self.table = state["table"].reshape(-1, state["width"]).copy()
        self.keys = self.table.shape[0]


cdef class MajorityOfTwo(Baselines):
    tag = "majority-of-two/1"
    names = ("majority", "last")

    cdef int guess(self, const Event* event, double* guesses) except -1 nogil:
        Baselines.guess(self, event, guesses)
        guesses[0] = guesses[0] >= 0.5
        return 0


cdef class Majority(Baselines):
    """Of any number of labels. A key's row has its two guesses, and then each label's weight."""

    tag = "majority/1"
    names = ("majority", "last")

    cdef int guess(self, const Event* event, double* guesses) except -1 nogil:
        self.reserve(event.key, 0)
        cdef double* row = &self.table[event.key, 0]
        cdef bint has_any = row[2 + <Py_ssize_t>row[0]] > 0
        guesses[0], guesses[1] = row[0] if has_any else NAN, row[1] if has_any else NAN
        return 0

    cdef int learn(self, const Event* event) except -1 nogil:
        self.reserve(event.key, 3 + <Py_ssize_t>event.y)
        cdef double* row = &self.table[event.key, 0]
        cdef double* weights = row + 2
        if event.sample_weight > 0:
            weights[<Py_ssize_t>event.y] += event.sample_weight
            if weights[<Py_ssize_t>event.y] >= weights[<Py_ssize_t>row[0]]:
                row[0] = event.y
            row[1] = event.y
        return 0

    def restore(self, state):
        Baselines.restore(self, state)
        if not np.isin(np.asarray(self.table)[:, 0], range(self.table.shape[1] - 2)).all():
            raise ValueError("the majority is not a label")


cdef class KnownToHead(Baselines):
    """A forecaster guesses for these, as it alone knows which targets it may not yet see."""

    tag = "known-to-head/1"
    names = ("mean", "last", "seasonal")

    cdef int guess(self, const Event* event, double* guesses) except -1 nogil:
        guesses[0] = guesses[1] = guesses[2] = 0
        return 0

    cdef int learn(self, const Event* event) except -1 nogil:
        return 0
