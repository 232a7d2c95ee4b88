import jax.numpy as jnp
import numpy as np
import pytest

from tcvbm_jax.commands import check
from tcvbm_jax.main import main


def test_without_an_accelerator_it_says_so(capsys):
    assert main(["check"]) == 1
    assert "no GPU" in capsys.readouterr().err


@pytest.mark.parametrize(("error", "code"), [(1e-6, 0), (1e-3, 1), (jnp.nan, 1)])
def test_a_device_that_rounds_too_much_fails(error, code, monkeypatch, capsys):
    true = next(check.cases())
    case = true._replace(run=lambda: true.run() * (1 + error), reference=true.run)
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr(check, "stepper", lambda model: np.sum)
    monkeypatch.setattr(check, "cases", lambda: [case])
    monkeypatch.setattr(check, "TIMED", ["vsr:smoke"])
    assert main(["check"]) == code
    out, err = capsys.readouterr()
    assert ("disagrees with the CPU on: A bridge sample" in err) == bool(code)
    assert ("ms a step of 8 clips" in out) != bool(code)
