"""Reading a TOML file that a person wrote."""

from pathlib import Path
from typing import Any

import tomli

from gazelock.paradigms.errors import GazelockError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise GazelockError(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from None
    except tomli.TOMLDecodeError as error:
        raise GazelockError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and numbers take a decimal point."
        ) from None
