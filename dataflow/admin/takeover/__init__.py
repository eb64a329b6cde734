"""Taking the table over from another consumer, and giving it back."""
