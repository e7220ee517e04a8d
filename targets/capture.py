"""Incremental conversion of a board's serial output to a labelled CSV file."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from geotiny.errors import GeotinyError

Reading = tuple[tuple[str, ...] | None, tuple[float, ...]]
LineParser = Callable[[str], Reading | None]
RowSchema = tuple[tuple[str, ...] | None, int]

# Boot messages can contain numbers, so the schema is the first that occurs this many times.
_SCHEMA_ROW_COUNT = 3
_MAX_PENDING_LINES = 64
_COLUMN_NAME_PATTERN = re.compile(r"[^\W\d][\w ./()\[\]%°-]*")


class Capture:
    """Writes each row immediately to a new file LABEL.N.csv, with an added column `label`."""

    def __init__(
        self, output_directory: Path, label: str, parse_line: LineParser, max_row_count: int | None
    ) -> None:
        if not re.fullmatch(r"-?\w[\w .-]{0,63}", label):
            raise GeotinyError(
                "label must be 1 to 64 letters, digits, spaces, dots, hyphens or underscores, "
                f"usable as a file name; got {label!r}."
            )
        self.path: Path | None = None
        self.row_count = self.gesture_count = self.skipped_line_count = 0
        self._output_directory, self._label = output_directory, label
        self._parse_line, self._max_row_count = parse_line, max_row_count
        self._pending_lines: deque[tuple[str, Reading | None]] = deque(maxlen=_MAX_PENDING_LINES)
        self._file: BinaryIO | None = None
        self._schema: RowSchema | None = None
        self._in_gesture = False

    @property
    def is_full(self) -> bool:
        return self.row_count == self._max_row_count

    @property
    def has_readings(self) -> bool:
        return bool(self.row_count or self._count_schemas())

    def add_line(self, line: str) -> None:
        reading = self._parse_line(line)
        if self._file:
            self._process_line(line, reading)
            return
        self._pending_lines.append((line, reading))
        if max(self._count_schemas().values(), default=0) >= _SCHEMA_ROW_COUNT:
            self._start_file()

    def close(self) -> None:
        if not self._file and self._count_schemas():
            self._start_file()
        if self._file:
            self._file.close()

    def _count_schemas(self) -> Counter[RowSchema]:
        """Count in reverse order, so that the latest schema wins a tie with boot messages."""
        return Counter(
            _get_schema(reading) for _, reading in reversed(self._pending_lines) if reading
        )

    def _start_file(self) -> None:
        [(self._schema, _)] = self._count_schemas().most_common(1)
        pending_lines = list(self._pending_lines)
        self._pending_lines.clear()
        first_index = next(
            index
            for index, (_, row) in enumerate(pending_lines)
            if row and _get_schema(row) == self._schema
        )
        preceding_lines = [line for line, _ in pending_lines[:first_index] if line.strip()]
        with self._report_write_errors():
            header = self._select_header(preceding_lines[-1] if preceding_lines else "")
            self._create_file()
        self._write_line(header)
        for line, reading in pending_lines[first_index:]:
            self._process_line(line, reading)

    def _select_header(self, preceding_line: str) -> str:
        """Return the board's column names, unless consistency requires an earlier header."""
        assert self._schema
        names, column_count = self._schema
        received_names = list(
            names or (cell.strip() for cell in re.split(r"[,;|\t]", preceding_line.strip(",; ")))
        )
        distinct_names = {*map(str.lower, received_names)} - {"label"}
        has_valid_names = (
            (names or column_count > 1)
            and len(distinct_names) == len(received_names) == column_count
            and all(map(_COLUMN_NAME_PATTERN.fullmatch, received_names))
        )
        default_header = ",".join(
            [*(f"column_{index + 1}" for index in range(column_count)), "label"]
        )
        for existing_path in sorted(self._output_directory.glob("*.*.csv")):
            with existing_path.open(encoding="utf-8", errors="replace") as stream:
                header = stream.readline().rstrip()
            is_compatible = header.endswith(",label") and header.count(",") == column_count
            if header == default_header or (is_compatible and not has_valid_names):
                return header
        return ",".join([*received_names, "label"]) if has_valid_names else default_header

    def _create_file(self) -> None:
        self._output_directory.mkdir(parents=True, exist_ok=True)
        for file_number in count(1):
            path = self._output_directory / f"{self._label.replace('.', '_')}.{file_number}.csv"
            try:
                self._file, self.path = path.open("xb", buffering=0), path
                return
            except FileExistsError:
                continue

    def _process_line(self, line: str, reading: Reading | None) -> None:
        if self.is_full:
            return
        if not line.strip():
            if self._in_gesture:
                self._write_line("")
                self.gesture_count += 1
            self._in_gesture = False
        elif reading and _get_schema(reading) == self._schema:
            cells = (repr(value).removesuffix(".0") for value in reading[1])
            self._write_line(",".join([*cells, self._label]))
            self.row_count += 1
            self._in_gesture = True
        else:
            self.skipped_line_count += 1

    def _write_line(self, line: str) -> None:
        assert self._file
        with self._report_write_errors():
            self._file.write(f"{line}\n".encode())

    @contextmanager
    def _report_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise GeotinyError(
                f"Cannot write {self.path or self._output_directory}: {error.strerror}. "
                "Choose another output directory."
            ) from error


def _get_schema(reading: Reading) -> RowSchema:
    names, values = reading
    return names, len(values)
