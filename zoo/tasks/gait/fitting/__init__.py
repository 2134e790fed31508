"""How the gait models are fitted."""
