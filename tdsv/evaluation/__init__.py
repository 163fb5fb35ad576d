"""Error rates, their intervals and the report, from a key and score files alone."""
