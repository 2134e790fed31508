"""Users' files and labelled examples: finding, reading and splitting them."""
