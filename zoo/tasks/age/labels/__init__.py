"""Age groups, and ages as people write them."""
