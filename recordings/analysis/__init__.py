"""Statistics of recordings, as DataFrames: written once for people and networks, the report and the API."""
