"""HOTA, CLEAR and identity metrics, with TrackEval's results.

All frames of a sequence are scored at once, on a sparse table of overlapping boxes. The code is plain NumPy
because loading Numba's compiled code takes about as long as scoring MOT17 does.
"""

from mmlt.core.metrics.counting import count_sequence
from mmlt.core.metrics.counts import Counts
from mmlt.core.metrics.reports import Report, format_report, report

__all__ = ['Counts', 'Report', 'count_sequence', 'format_report', 'report']
