"""The machine, the frameworks' workarounds, progress bars, and what `plato2 doctor` checks."""
