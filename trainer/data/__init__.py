"""Reads data files into a `Dataset`.

The pipeline is `containers` (paths to byte sources), `formats` (one reader a format; `text` reads
delimited text and serial logs), `assembly` (one table), then `labels`, `roles` and `features`.
`training` and `matching` run it without and with a trained model.
"""

from geotiny.trainer.data.dataset import Dataset
from geotiny.trainer.data.matching import read_for_model
from geotiny.trainer.data.text.serial_line import parse_line
from geotiny.trainer.data.training import read_training

__all__ = ["Dataset", "parse_line", "read_for_model", "read_training"]
