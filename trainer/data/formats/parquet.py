"""Apache Parquet."""

import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.part import Part, build_part, require_size


def is_parquet(source: Source, head: str) -> bool:
    return source.extension == "parquet" or head.startswith("PAR1\x15")


def read_parquet(source: Source) -> Part:
    try:
        table = pl.scan_parquet(source.content, glob=False)
        require_size(table.select(pl.len()).collect().item(), len(table.collect_schema()))
        # pandas stores its index under this name.
        frame = table.collect().rename({"__index_level_0__": "row name"}, strict=False)
        return build_part(source, frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise GeotinyError(
            f"{source.name} is not a valid Parquet table ({cause}). Export it again."
        ) from None
