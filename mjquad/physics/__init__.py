"""How it moves: the force laws, the MuJoCo plugins that apply them, and the MuJoCo engine."""
