"""Excel and OpenDocument workbooks. Each sheet is read as a text file would be."""

from dataclasses import replace

import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import casefold_text
from geotiny.trainer.data.containers import ZIP_SIGNATURE, Source
from geotiny.trainer.data.messages import Omission, quote_text
from geotiny.trainer.data.part import NoTableError, Part, ReadOptions
from geotiny.trainer.data.sensor_names import find_sensor_name
from geotiny.trainer.data.text.reader import read_text

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


def is_workbook(start: bytes) -> bool:
    """`containers` has already unpacked every zip file that is not a workbook."""
    return start.startswith((ZIP_SIGNATURE, _OLE_SIGNATURE))


def read_workbook(source: Source, options: ReadOptions) -> list[Part]:
    """Read the largest sheet, and those with most of its columns or a sensor's name."""
    sheets = _load_sheets(source)
    if not sheets:
        raise NoTableError(f"{source.name} is empty. Export it again, or remove it.")
    main_name = max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    main = _read_sheet(source, main_name, sheets, options)
    parts, omissions = [], []
    for name, cells in sheets.items():
        try:
            part = main if name == main_name else _read_sheet(source, name, sheets, options)
        except GeotinyError as error:
            if cells.width == sheets[main_name].width and not isinstance(error, NoTableError):
                raise
            part = None
        if part and _is_related(part, main):
            parts.append(part)
        else:
            location = f"{source.name}, sheet {quote_text(name)}"
            omissions.append(Omission("sheet(s) that are empty or have other columns", location))
    if len(parts) == 1:
        parts = [replace(parts[0], path=source.path)]
    return [replace(parts[0], omissions=(*omissions, *parts[0].omissions)), *parts[1:]]


def _is_related(part: Part, main: Part) -> bool:
    """A summary sheet may share names with the data, and has far fewer rows."""
    names, main_names = ({*map(casefold_text, p.column_names)} for p in (part, main))
    if names == main_names and part.numeric_names:
        return True
    if find_sensor_name(part.path.name) and find_sensor_name(main.path.name):
        return True
    is_comparable = 4 * len(part.line_numbers) >= len(main.line_numbers) and part.has_header
    return is_comparable and 2 * len(names & main_names) > len(main_names)


def _read_sheet(
    source: Source, name: str, sheets: dict[str, pl.DataFrame], options: ReadOptions
) -> Part:
    sheet_source = Source(
        f"{source.name}, sheet {quote_text(name)}" if len(sheets) > 1 else source.name,
        source.path / name.replace("/", "_"),
        "csv",
        sheets[name].write_csv(include_header=False).encode() if sheets[name].width else b"",
        source.is_explicit,
    )
    return read_text(sheet_source, options)


def _load_sheets(source: Source) -> dict[str, pl.DataFrame]:
    """Return the cells of each sheet as text."""
    import fastexcel

    sheets = {}
    try:
        book = fastexcel.read_excel(source.read_bytes())
        for name in book.sheet_names:
            texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
            columns = map(_restore_precision, texts.to_polars(), numbers.to_polars())
            sheets[name] = pl.DataFrame(list(columns))
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError):
        raise GeotinyError(
            f"{source.name} is a damaged workbook. Save it again, or save it as CSV."
        ) from None
    return sheets


def _restore_precision(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals when it converts it to text."""
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, texts)
