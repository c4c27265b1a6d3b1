"""Turns declared settings into a command's options."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from nodevitals.settings import values
from nodevitals.settings.declare import declared, load

S = TypeVar("S")


class StartupError(click.ClickException):
    exit_code = 2


def with_settings(settings_type: type[S]) -> Callable[[Callable[[S], None]], Callable[..., None]]:
    """Give the command an option for each setting, and call it with the loaded settings."""
    settings = declared(settings_type)

    def decorate(command: Callable[[S], None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(config: str | None, validate: bool, **options: str | tuple[str, ...] | None) -> None:
            flags = {
                name.replace("_", "-"): given if isinstance(given, str) else ",".join(given)
                for name, given in options.items()
                if given is not None and given != ()
            }
            try:
                loaded = load(settings_type, flags=flags, environ=os.environ, config=config)
                if not validate:
                    command(loaded)
            except values.SettingsError as error:
                raise StartupError(str(error)) from None

        for key, setting in reversed(settings.items()):
            meaning = setting.meaning + (f"  [default: {setting.default}]" if setting.default else "")
            bare: dict[str, Any] = {"is_flag": False, "flag_value": "on"} if setting.parse is values.switch else {}
            click.option(f"--{key}", metavar=setting.metavar, help=meaning, multiple=setting.many, **bare)(run)
        click.option("--validate", is_flag=True, help="Only check the settings: exit 0 if they are valid.")(run)
        return click.option("--config", metavar="FILE", help="A YAML file of settings.")(run)

    return decorate
