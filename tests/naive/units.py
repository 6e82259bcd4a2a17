"""How AutoUCB scales its columns."""

import numpy as np


def scales_for(units):
    """Columns near the median unit stay, far ones go to it, and others go part of the way."""
    known = units > 0
    gaps = np.zeros(len(units))
    gaps[known] = np.log2(units[known]) - np.median(np.log2(units[known]))
    return 2 ** (-gaps * np.interp(np.abs(gaps), [1, 2], [0, 1]))


def refit(fit):
    """At the end of a sweep, find the units, and convert the fit to their scales."""
    squares, entries = fit.column_squares / (fit.mass * fit.rows), fit.entries
    densities = np.where(entries[:-1], entries[:-1], min(entries[-1], 1)) / entries[-1]
    fit.units = np.sqrt(squares / densities) / fit.scales
    fit.entries = entries * np.append(fit.units > 0, 1)
    ratios = scales_for(fit.units) / fit.scales
    length = squares @ ratios**2
    fit.ridge, fit.length = fit.ridge * length / fit.length, length
    fit.scales, fit.centres = fit.scales * ratios, fit.centres / ratios
    fit.shared = fit.shared * np.outer(ratios, ratios)
