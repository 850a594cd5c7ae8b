"""Secrets, each given as a variable or as a file."""

from pathlib import Path

from pydantic import SecretStr

from siftline.errors import UsageError


def read_secret(name: str, value: SecretStr | None, file: Path | None) -> str | None:
    """The secret of the settings `name` and `name_file`. The file is read at each call."""
    if value and file:
        raise UsageError(f"both {name} and {name}_file are set: keep one")
    if file is None:
        return value.get_secret_value() if value else None
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"cannot read {name}_file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name}_file {file} is not UTF-8 text") from None
