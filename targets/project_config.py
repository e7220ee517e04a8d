"""Reading a project's platformio.ini."""

import configparser
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from geotiny.errors import GeotinyError

CONFIG_NAME = "platformio.ini"


@dataclass(frozen=True)
class Environment:
    """An [env:NAME] section, with inherited options resolved. Unset options are empty."""

    name: str
    platform: str
    board: str
    upload_port: str
    upload_protocol: str
    build_flags: list[str]

    @property
    def has_default_upload(self) -> bool:
        return not self.upload_port and not self.upload_protocol


def read_default_environments(project_directory: Path) -> list[Environment]:
    """Return the environments that `pio run` builds."""
    from platformio.exception import PlatformioException
    from platformio.project.config import ProjectConfig

    path = project_directory / CONFIG_NAME
    options = ("platform", "board", "upload_port", "upload_protocol")
    try:
        with chdir(project_directory):  # extra_configs are relative to the working directory
            config = ProjectConfig(str(Path(CONFIG_NAME).absolute()))
        return [
            Environment(
                name=name,
                build_flags=config.get(f"env:{name}", "build_flags", []),
                **{option: config.get(f"env:{name}", option, "") or "" for option in options},
            )
            for name in config.default_envs() or config.envs()
        ]
    except (PlatformioException, configparser.Error, UnicodeDecodeError) as error:
        raise GeotinyError(f"{path} is invalid: {error}. Correct it, or delete it.") from error
