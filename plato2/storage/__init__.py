"""Files, tables, model folders and downloads from the hub."""
