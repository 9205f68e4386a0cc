"""Pictures for the image paradigms: generated, or from a folder or a public data set."""
