"""SciPy's solver for one dense assignment problem.

The metrics cannot use `mmlt.core.assignment`. Real results have frames with equally good matchings, and only
the solver that TrackEval calls breaks those ties as it does.
"""

import importlib.machinery
import importlib.util
from collections.abc import Callable
from pathlib import Path

import numpy as np


def _load_solver() -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """``scipy.optimize.linear_sum_assignment``, if possible without the rest of its package.

    Importing the package takes longer than reading and scoring MOT17, and SciPy has no public way to load
    less. Should the private module move, scoring only starts more slowly.
    """
    scipy = importlib.util.find_spec('scipy')
    folders = [str(Path(scipy.origin).with_name('optimize'))] if scipy and scipy.origin else []
    spec = importlib.machinery.PathFinder.find_spec('scipy.optimize._lsap', folders)
    if spec and spec.loader:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        if hasattr(module, 'linear_sum_assignment'):
            return module.linear_sum_assignment
    return importlib.import_module('scipy.optimize').linear_sum_assignment


linear_sum_assignment = _load_solver()


def solve(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(P,) mask of the best matching among P pairs that are cells of one matrix. Its other cells gain 0."""
    costs, partners = np.zeros(shape), np.empty(shape[0], np.intp)
    costs[rows, columns] = -gains
    partners.fill(-1)
    matched_rows, matched_columns = linear_sum_assignment(costs)
    partners[matched_rows] = matched_columns
    return partners[rows] == columns
