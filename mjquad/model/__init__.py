"""What is flown: vehicle and payload specs, the mixer, and the MJCF scene."""
