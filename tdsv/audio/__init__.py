"""Audio in and through simulated telephones. Samples are mono float32 in ±1 at `RATE`."""

RATE = 8000
