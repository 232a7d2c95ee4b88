"""The same laws from dense float64 matrices, with no eigendecomposition."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import expm


def step(A, epsilon, alpha, f, s, t):
    """Φ, D and Σ such that X_t | X_s ~ N(Φ X_s + D b, Σ)."""
    n, eye = len(A), np.eye(len(A))
    if f is not None:

        def moments(u, y):
            phi, drift, sigma = y.reshape(3, n, n)
            speed = alpha * f(u)
            spread = speed * (A @ sigma + sigma @ A) + epsilon * eye
            return np.ravel([speed * A @ phi, speed * (A @ drift + eye), spread])

        start = np.ravel([eye, 0 * eye, 0 * eye])
        path = solve_ivp(moments, (s, t), start, "DOP853", rtol=1e-13, atol=1e-18)
        return path.y[:, -1].reshape(3, n, n)
    # Van Loan's block exponential over a short step, which is then doubled.
    h, zero = (t - s) / 2**10, 0 * eye
    blocks = expm(h * np.block([[-alpha * A, epsilon * eye], [zero, alpha * A]]))
    phi, sigma = blocks[n:, n:], blocks[n:, n:].T @ blocks[:n, n:]
    drift = expm(h * np.block([[alpha * A, alpha * eye], [zero, zero]]))[:n, n:]
    for _ in range(10):
        phi, drift, sigma = phi @ phi, phi @ drift + drift, phi @ sigma @ phi.T + sigma
    return phi, drift, sigma


def transition(A, epsilon, alpha, f, x0, t, b):
    phi, drift, sigma = step(A, epsilon, alpha, f, 0, t)
    return phi @ x0 + drift @ b, sigma


def bridge(A, epsilon, alpha, f, x0, x_end, t, t_end, b, misprinted=False):
    """Conditions the joint Gaussian of X_t and X_{t_end}."""
    mean, sigma = transition(A, epsilon, alpha, f, x0, t, b)
    phi, drift, later = step(A, epsilon, alpha, f, t, t_end)
    cross = sigma if misprinted else sigma @ phi.T
    gain = np.linalg.solve(phi @ sigma @ phi.T + later, cross.T).T
    rest = np.eye(len(A)) - gain @ phi
    # Joseph's form of Σ − K Cᵀ. The difference itself cancels when a mode has grown by e¹⁰.
    covariance = rest @ sigma @ rest.T + gain @ later @ gain.T
    printed = sigma - gain @ sigma
    return mean + gain @ (x_end - phi @ mean - drift @ b), printed if misprinted else covariance
