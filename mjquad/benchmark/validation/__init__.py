"""The evidence that the physics is right: MuJoCo against Kane's equations, closed forms and measured flights."""
