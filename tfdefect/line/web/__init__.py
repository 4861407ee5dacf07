"""The HTTP interface and the operator's page."""
