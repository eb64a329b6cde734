"""One process of the projection: its start, its phases and its end."""
