"""One folder for each task class. `catalog.py` lists them, and `contract.py` says what each must have."""
