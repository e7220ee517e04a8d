"""Finding an exported project, and building and flashing it."""

from pathlib import Path

from geotiny.errors import GeotinyError
from geotiny.model.file import compute_fingerprint, load
from geotiny.targets import DEFAULT_BAUD_RATE, ports, uf2
from geotiny.targets.boards import load_boards
from geotiny.targets.exporters.export_directory import MANIFEST_NAME, read_manifest
from geotiny.targets.platformio_runner import LineCallback, run_platformio
from geotiny.targets.project_config import CONFIG_NAME, Environment, read_default_environments

_ESP32_NATIVE_USB_IDS = (0x303A, 0x1001)  # the USB Serial/JTAG controller


def find_project(directory: Path | None = None) -> Path:
    """Return `directory`, or the only exported project in or just below the working directory."""
    if directory:
        if not (directory / CONFIG_NAME).is_file():
            raise GeotinyError(f"{directory} has no {CONFIG_NAME}. Specify an export for a board.")
        return directory
    for pattern in (MANIFEST_NAME, f"*/{MANIFEST_NAME}"):
        candidates = (manifest_path.parent for manifest_path in Path().glob(pattern))
        projects = sorted(path for path in candidates if (path / CONFIG_NAME).is_file())
        if len(projects) == 1:
            return projects[0]
        if projects:
            raise GeotinyError(
                f"Found several projects: {', '.join(map(str, projects))}. Specify one."
            )
    raise GeotinyError(
        "Found no exported project. Run `geotiny export --target BOARD`, or specify its directory."
    )


def is_export_stale(project_directory: Path, model_path: Path) -> bool:
    """Return whether `model_path` is a valid model that the project does not contain."""
    try:
        manifest, expected = read_manifest(project_directory), compute_fingerprint(load(model_path))
    except GeotinyError:
        return False
    return manifest is not None and all(
        entry.fingerprint != expected for entry in manifest.models.values()
    )


def build_project(project_directory: Path, on_line: LineCallback) -> None:
    run_platformio(project_directory, [], on_line)


def flash_project(project_directory: Path, port_name: str | None, on_line: LineCallback) -> None:
    environments = read_default_environments(project_directory)
    if {environment.platform for environment in environments} == {"native"}:
        raise GeotinyError(
            f"{project_directory} is for this computer and cannot be flashed. Export for a board."
        )
    if not port_name and len(environments) == 1 and _is_default_pico_upload(environments[0]):
        drives = uf2.find_boot_drives()
        if drives or not ports.list_usb_ports():
            build_project(project_directory, on_line)
            build_directory = project_directory / ".pio" / "build" / environments[0].name
            uf2.copy_image(build_directory / "firmware.uf2", drives)
            return
    if environments and all(map(_uses_default_serial_upload, environments)):
        # PlatformIO picks any of several boards, and detects an invalid port only after the build.
        with ports.open_port(ports.select_port(port_name), DEFAULT_BAUD_RATE) as port:
            port_name = port.name
    is_native_usb = port_name and ports.get_usb_ids(port_name) == _ESP32_NATIVE_USB_IDS
    port_arguments = ["--upload-port", port_name] if port_name else []
    run_platformio(project_directory, ["--target", "upload", *port_arguments], on_line)
    for target in filter(None, map(_find_native_usb_target, environments if is_native_usb else ())):
        on_line(
            f"{port_name} is the chip's own USB port, but this firmware's console is on the UART. "
            f"To use it on this port, export with `--target {target}` and flash again."
        )


def _find_native_usb_target(environment: Environment) -> str | None:
    """Return the target that would move the environment's Serial from the UART to native USB."""
    if any("CDC_ON_BOOT=1" in flags for flags in environment.build_flags):
        return None
    boards = (board for board in load_boards().values() if "CDC_ON_BOOT=1" in board.build_flags)
    return next((board.name for board in boards if board.board == environment.board), None)


def _is_default_pico_upload(environment: Environment) -> bool:
    return "raspberrypi" in environment.platform and environment.has_default_upload


def _uses_default_serial_upload(environment: Environment) -> bool:
    board_ids = {board.board for board in load_boards().values() if board.serial_upload}
    return environment.board in board_ids and environment.has_default_upload
