def load_jax() -> None:
    pass
