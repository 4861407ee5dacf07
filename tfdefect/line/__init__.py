"""The inspector on a production line: the service, its records and the operator's page. Needs no TensorFlow."""

from tfdefect.line.records.dataset import write_reviewed
from tfdefect.line.records.listing import read_records
from tfdefect.line.service import Service, serve

__all__ = ["Service", "read_records", "serve", "write_reviewed"]
