"""The corrector's benchmarks: how well it mends, and how fast it clears a flood."""
