"""The control step, one flight, a batch, and the `Run` that a flight leaves."""
