"""How a shape model is fitted."""
