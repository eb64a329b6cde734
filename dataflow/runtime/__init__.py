"""What happens around the flow: starting a run, and the threads that keep watch over it."""
