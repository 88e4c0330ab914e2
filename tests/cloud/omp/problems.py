"""Random problems, and their answers in a form that is easy to compare."""

from contextlib import closing

import numpy as np

from cloud.omp import open_solver
from trt_engines.backend import Backend

CPU = Backend.onnxruntime


def unit_dictionary(rng, measurements, atoms):
    dictionary = rng.normal(size=(measurements, atoms))
    return dictionary / np.linalg.norm(dictionary, axis=0)


def solve(problem, signals, backend=CPU, threads=1):
    with closing(open_solver(problem, backend, threads)) as solver:
        return solver.solve(signals)


def dense(codes, atom_count):
    full = np.zeros((len(codes.indices), atom_count))
    rows = np.arange(len(full))[:, None]
    np.add.at(full, (rows, codes.indices), codes.coefficients)
    return full
