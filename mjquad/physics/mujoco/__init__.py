"""The MuJoCo engine, its plugins, and all that depends on MuJoCo's binary interface."""
