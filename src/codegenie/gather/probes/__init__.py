"""One module for each probe, in a package for each layer. `every` lists them."""
