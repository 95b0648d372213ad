"""What is asked: task specs, references, disturbances, sensors, reward, the episode's steps, and its metrics."""
