"""The web console for support staff, and the read API."""
