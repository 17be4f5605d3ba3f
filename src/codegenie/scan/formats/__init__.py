"""The standard formats. Each module has `document(results)`, and is imported only when it is asked for."""
