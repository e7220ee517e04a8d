"""Export as a PlatformIO project for one board."""

from dataclasses import replace
from pathlib import Path

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.targets.boards import Board
from geotiny.targets.core_headers import find_conflicting_platforms
from geotiny.targets.exporters.base import DirectoryExporter, ExportResult
from geotiny.targets.exporters.export_directory import ExportDirectory, ExportFiles
from geotiny.targets.exporters.sources import render_sources, render_template
from geotiny.targets.memory_limits import require_fit
from geotiny.targets.project_config import CONFIG_NAME, read_default_environments


class BoardProjectExporter(DirectoryExporter):
    def __init__(self, board: Board) -> None:
        self.board, self.name, self.description = board, board.name, board.title

    def get_format_id(self) -> str:
        return "platformio"

    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles:
        main_template = "host_main.cpp" if self.board.core == "host" else "sketch.cpp"
        is_streaming = bool(model.front_end) and name == primary_name
        entry = model.task.get_budgeted_entry(is_streaming)
        scaffolds = {
            CONFIG_NAME: render_template(CONFIG_NAME, board=self.board),
            "src/main.cpp": render_template(
                main_template,
                primary_name,
                is_streaming=is_streaming,
                entry=entry,
                may_use_tinyusb=self.board.platform == "nordicnrf52",
            ),
            ".gitignore": ".pio/\n",
        }
        return render_sources(
            model, name, f"lib/{name}", "test", include_console=True, scaffolds=scaffolds
        )

    def validate_directory(self, directory: ExportDirectory, files: ExportFiles) -> None:
        """An edited platformio.ini is never replaced, so it must already build for this board."""
        if CONFIG_NAME not in directory.find_edited_scaffolds(files):
            return
        # The board identifies the target, because a platform may be a URL or carry a version.
        configured = [
            environment.board or environment.platform
            for environment in read_default_environments(directory.path)
        ]
        expected = self.board.board or self.board.platform
        if configured and expected not in configured:
            options = f"platform = {self.board.platform}"
            if self.board.board:
                options += f" and board = {self.board.board}"
            raise GeotinyError(
                f"{directory.path / CONFIG_NAME} was edited and builds for "
                f"{', '.join(configured)}, not {expected}. Set {options} in it, delete it, "
                "or choose another target or output directory."
            )

    def check_name(self, name: str) -> tuple[str, ...]:
        if self.board.platform in find_conflicting_platforms(name):
            raise GeotinyError(
                f"The name {name!r} would shadow {name.lower()}.h, which the Arduino core of "
                f"{self.board.name} includes. Choose another, such as {name}_model."
            )
        return ()

    def write_model(
        self, model: IntegerModel, name: str, path: Path, single_file: bool
    ) -> ExportResult:
        if "arduino" not in self.board.frameworks:
            target = "esp-idf" if "espidf" in self.board.frameworks else "cmake"
            raise GeotinyError(
                f"A board project needs the Arduino framework, and {self.board.platform} has only "
                f"{', '.join(self.board.frameworks) or 'bare-metal builds'} for {self.board.name}. "
                f"Export with `--target {target}`, or install a platform that has Arduino for it."
            )
        require_fit(model, self.board)
        return replace(super().write_model(model, name, path, single_file), board=self.board)
