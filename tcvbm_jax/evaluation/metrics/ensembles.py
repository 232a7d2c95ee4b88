"""Errors and calibration of several samples, [samples, ...], where the truth is not NaN."""

import numpy as np


def mean_error(made: np.ndarray, truth: np.ndarray, power: int) -> float:
    """The mean absolute error for a `power` of 1, and the root mean square for 2."""
    return float(np.nanmean(abs(made - truth) ** power, dtype=np.float64) ** (1 / power))


def crps(samples: np.ndarray, truth: np.ndarray) -> float:
    """The fair CRPS (Ferro, 2014), which on average does not depend on the number of samples."""
    errors, count = np.sort(_errors(samples, truth), 0), len(samples)
    weights = (2 * np.arange(count) + 1 - count) / (count * max(count - 1, 1))
    return float(abs(errors).mean() - weights @ errors.mean(1))


def spread(samples: np.ndarray, truth: np.ndarray) -> float:
    """The samples' deviation over the error of their mean. It is 1 if they are calibrated."""
    errors, count = _errors(samples, truth), len(samples)
    variance = errors.var(0, ddof=1).mean() * (count + 1) / count
    return float(np.sqrt(variance / max(np.square(errors.mean(0)).mean(), 1e-300)))


def ranks(samples: np.ndarray, truth: np.ndarray) -> list[float]:
    """How often the truth has 0, 1, ... samples below it. A tie is shared among its ranks."""
    errors = _errors(samples, truth)
    below, ties = (errors < 0).sum(0), (errors == 0).sum(0)
    shares = (
        ((below <= rank) & (rank <= below + ties)) / (ties + 1) for rank in range(len(samples) + 1)
    )
    return [float(share.mean()) for share in shares]


def _errors(samples: np.ndarray, truth: np.ndarray) -> np.ndarray:
    known = ~np.isnan(truth) & ~np.isnan(samples[0])
    return np.subtract(samples[:, known], truth[known], dtype=np.float64)
