"""One folder for each task class. `contract.py` says what each must have."""
