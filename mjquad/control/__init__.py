"""The controller protocol, action modes, gains, weights and users' files."""
