"""The neutral face behind an expression, and whose it is, from corresponding points."""
