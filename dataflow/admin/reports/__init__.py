"""Questions about the numbers, answered as plain values for the commands and the console."""
