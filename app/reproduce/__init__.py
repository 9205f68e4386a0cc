"""The four studies, each in one module with `reproduce(study)`."""
