"""`Dynamics` on other libraries' numbers. Their own derivatives must equal the generated Jacobians."""

import numpy as np
import pytest

import mjquad


@pytest.fixture(params=["hover", "slung_load"])
def case(request):
    task, random = mjquad.load_task(request.param, {"vehicle.hook": [0.01, 0, -0.05]}), np.random.default_rng(0)
    model = mjquad.Dynamics(task.vehicle, task.payload)
    x, u = (value + random.normal(0, 0.2, (2, 3, len(value))) for value in model.hover())
    return (
        model,
        x,
        u,
        np.array([[model.f(*point) for point in zip(*row, strict=True)] for row in zip(x, u, strict=True)]),
    )


def test_numpy_batches(case):
    model, x, u, rates = case
    np.testing.assert_allclose(model.f(x, u), rates, atol=1e-12)
    np.testing.assert_allclose(model.f(x[0, 0], u)[0, 0], rates[0, 0], atol=1e-12)
    speeds = np.random.default_rng(1).uniform(200, 300, (2, 3, 4))
    one = model.f(x[1, 2], **model.loads(x[1, 2], speeds[1, 2], [1, 2, 0]))
    np.testing.assert_allclose(model.f(x, **model.loads(x, speeds, [1, 2, 0]))[1, 2], one, atol=1e-12)


def test_torch(case):
    torch, (model, x, u, rates) = pytest.importorskip("torch"), case
    np.testing.assert_allclose(model.f(torch.tensor(x), u), rates, atol=1e-12)
    assert model.f(torch.tensor(x).float(), torch.tensor(u).float()).dtype == torch.float32
    jacobians = torch.autograd.functional.jacobian(model.f, (torch.tensor(x[0, 0]), torch.tensor(u[0, 0])))
    np.testing.assert_allclose(np.hstack(jacobians), np.hstack(model.linearize(x[0, 0], u[0, 0])), atol=1e-9)


def test_jax(case):
    jax, (model, x, u, rates) = pytest.importorskip("jax"), case
    with jax.enable_x64():
        np.testing.assert_allclose(jax.jit(model.f)(x, u), rates, atol=1e-12)
        jacobians = jax.jit(jax.jacobian(model.f, (0, 1)))(*model.hover())
    np.testing.assert_allclose(np.hstack(jacobians), np.hstack(model.linearize()), atol=1e-9)


@pytest.mark.parametrize("kind", ["SX", "MX"])
def test_casadi(case, kind):
    casadi, (model, x, u, rates) = pytest.importorskip("casadi"), case
    symbols = [getattr(casadi, kind).sym(name, size) for name, size in (("x", model.size), ("u", 4), ("speeds", 4))]
    rate, driven = model.f(*symbols[:2]), model.f(symbols[0], **model.loads(symbols[0], symbols[2]))
    outputs = [rate, casadi.jacobian(rate, casadi.vertcat(*symbols[:2])), driven]
    found = casadi.Function("f", symbols, outputs)(x[0, 0], u[0, 0], [250] * 4)
    np.testing.assert_allclose(np.ravel(found[0]), rates[0, 0], atol=1e-12)
    np.testing.assert_allclose(found[1].full(), np.hstack(model.linearize(x[0, 0], u[0, 0])), atol=1e-9)
    np.testing.assert_allclose(np.ravel(found[2]), model.f(x[0, 0], **model.loads(x[0, 0], [250] * 4)), atol=1e-12)
