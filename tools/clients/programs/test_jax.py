"""JAX on its ROCm plug-in, against its CPU back end."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy
from numpy.testing import assert_allclose

random = numpy.random.default_rng(1)
x, y = random.standard_normal((2, 96, 128), dtype=numpy.float32)


def compare(function: Callable[..., jax.Array], *arguments: numpy.ndarray, tolerance: float = 1e-5) -> None:
    gpu = jax.devices("rocm")[0]
    result = jax.jit(function)(*jax.device_put(arguments, gpu))
    assert result.devices() == {gpu}
    expected = jax.jit(function)(*jax.device_put(arguments, jax.devices("cpu")[0]))
    assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


def test_elementwise() -> None:
    compare(lambda a, b: jnp.tanh(a) * b + jnp.exp(-a * a), x, y)


def test_grad() -> None:
    compare(jax.grad(lambda a, b: jnp.sum(jax.nn.log_softmax(a) * b)), x, y)


def test_scan() -> None:
    compare(lambda a: jax.lax.scan(lambda state, row: (0.5 * state + row, state), a[0], a)[1], x)


def test_sort() -> None:
    compare(jnp.sort, x, tolerance=0)
    compare(jnp.argsort, x.ravel(), tolerance=0)


def test_dot() -> None:
    compare(lambda a, b: jnp.dot(a, b.T, precision="highest"), x, y, tolerance=1e-4)
