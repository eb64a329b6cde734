"""The first stage: repairs whose evidence leaves no doubt."""
