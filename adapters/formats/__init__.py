"""Bytes to batches. The format is worked out from the content."""

from openmonitor.adapters.formats.files import read_file
from openmonitor.adapters.formats.options import Options, Unreadable
from openmonitor.adapters.formats.reader import Reader

__all__ = ["Options", "Reader", "Unreadable", "read_file"]
