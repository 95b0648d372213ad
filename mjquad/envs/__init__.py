"""The ways to fly a task: the compiled loop, dm_control, Gymnasium and batches."""
