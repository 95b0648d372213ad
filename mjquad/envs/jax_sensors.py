"""Raw sensors and the filter inside a JAX program. They run on the host, in float64, and have no gradient."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjquad.envs.jax_hooks import on_host
from mjquad.sim.compiled_task import CompiledTask
from mjquad.sim.raw_sensors import RawSensors, run_rows
from mjquad.tasks.avionics import Report


class Sensed(NamedTuple):
    report: jax.Array  # a `Report`
    memory: jax.Array  # the bits of one episode's `RawSensors`


def sense(compiled: CompiledTask, last: Sensed | None, truth: Any, key: Any, step: Any, job: Any, drawn: Any) -> Sensed:
    """As `run_rows`, for one episode. `drawn` holds the constants that are its own."""
    one = RawSensors(compiled.task, 1)
    size, words = one.states.size, 2 * (one.states.size + one.histories.size)

    def call(batch: tuple[int, ...], memory: Any, truth: Any, key: Any, step: Any, job: Any, drawn: Any) -> Any:
        rows = memory.view(np.float64).reshape(-1, words // 2)
        states, histories = rows[:, :size].copy(), rows[:, size:].reshape(-1, *one.histories.shape[1:]).copy()
        values = np.array(drawn, float).reshape(len(drawn), len(rows)).T[..., np.newaxis].copy()
        constants = compiled.params.buffer.copy(), compiled.places, values, compiled.targets
        counters = (np.ravel(it).astype(np.int64) for it in (key[0].astype(np.int64) << 32 | key[1], step, job))
        run_rows(constants, states, histories, truth.reshape(len(rows), -1).astype(float), *counters)
        memory = np.hstack([states, histories.reshape(len(rows), -1)]).view(np.uint32)
        return states[:, : Report.size].reshape(*batch, -1), memory.reshape(*batch, -1)

    memory = last.memory if last else jnp.zeros(words, jnp.uint32)
    arguments = jax.lax.stop_gradient((memory, truth, key, jnp.asarray(step), jnp.asarray(job), drawn))
    return Sensed(*on_host(call, (Report.size,), *arguments, opaque=words))
