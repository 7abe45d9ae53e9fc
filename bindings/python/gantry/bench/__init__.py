"""Times Gantry beside PyTorch. Run `python -m gantry.bench --help`."""
