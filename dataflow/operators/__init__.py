"""The steps between the sources and the sinks."""
