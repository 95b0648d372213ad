import itertools

import numpy as np
import pytest

from mjquad.compiled import mlp


def random_layers(widths):
    rng = np.random.default_rng(0)
    return [(rng.normal(size=(m, n)) / n**0.5, rng.normal(size=m)) for n, m in itertools.pairwise(widths)]


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("widths", [(5, 20, 30, 30, 20, 1), (31, 256, 256, 4), (3, 2)])
def test_matches_torch(widths, activation):
    torch = pytest.importorskip("torch")
    layers, inputs = random_layers(widths), np.random.default_rng(1).normal(size=(50, widths[0]))
    expected = torch.tensor(inputs)
    for index, (weight, bias) in enumerate(layers):
        expected = getattr(torch, activation)(expected) if index else expected
        expected = torch.nn.functional.linear(expected, torch.tensor(weight), torch.tensor(bias))
    np.testing.assert_allclose(mlp.evaluate(mlp.pack(layers, activation), inputs), expected, atol=1e-12)


def test_python_and_compiled_agree_and_unpack_inverts_pack():
    network, signals = mlp.pack(random_layers((3, 9, 2)), "tanh"), mlp.Signals()
    signals.values[:3] = 0.1, -0.2, 0.3
    mlp.forward(network, signals)
    np.testing.assert_allclose(signals.values[:2], mlp.evaluate(network, [0.1, -0.2, 0.3]), atol=1e-15)
    np.testing.assert_array_equal(mlp.pack(*mlp.unpack(network)), network)


def test_a_nan_input_is_not_hidden():
    assert np.isnan(mlp.evaluate(mlp.pack(random_layers((2, 8, 1)), "relu"), [np.nan, 0.0])).all()


def test_malformed_networks_are_refused():
    with pytest.raises(ValueError, match="1 to 256 wide"):
        mlp.pack(random_layers((2, 257, 1)), "relu")
    with pytest.raises(ValueError, match="cannot take 8 inputs"):
        mlp.pack(random_layers((2, 8)) + random_layers((7, 1)), "relu")
    with pytest.raises(ValueError, match="not a packed network"):
        mlp.unpack(mlp.pack(random_layers((2, 8, 1)), "relu")[:-1])
