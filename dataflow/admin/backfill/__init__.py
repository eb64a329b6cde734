"""The operator's files: the export of the source of truth, events to import, lists of ids."""
