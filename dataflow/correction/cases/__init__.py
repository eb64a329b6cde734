"""Cases: listing them, deciding them, and sending their repairs."""
