"""Recipes in TOML files, whose omitted settings are inherited from a checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli

from abc_edge.datasets.text_files import read_text
from abc_edge.errors import DataError
from abc_edge.training.config.recipe import Recipe
from abc_edge.training.config.settings import ModelSettings
from abc_edge.utils.schema import decode_record, encode_record

_ASSET_FIELDS = [
    prefix + kind for prefix in ("", "foreign_", "cjk_") for kind in ("fonts", "word_lists")
]


class RecipeFile:
    """A parsed recipe file. All methods raise DataError, naming the path and the key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        text = read_text(path)
        with self._report_errors():
            self._table: dict[str, Any] = tomli.loads(text)

    def resolve_settings(self, inherited: ModelSettings | None = None) -> ModelSettings:
        """Return the file's model settings, with `inherited` for each key that it omits."""
        merged = encode_record(inherited or ModelSettings())
        for key in merged.keys() & self._table.keys():
            value = self._table[key]
            if isinstance(value, dict) and isinstance(merged[key], dict):
                # TOML has no null, so an empty array unsets an inherited optional key.
                value = merged[key] | {k: None if v == [] else v for k, v in value.items()}
            merged[key] = value
        with self._report_errors():
            return decode_record(ModelSettings, merged)

    def resolve(
        self,
        data_directory: Path,
        assets_directory: Path,
        settings: ModelSettings | None = None,
        alphabet: str | None = None,
    ) -> Recipe:
        """Return the recipe, with `settings` and `alphabet` for the keys that it omits.

        Datasets are relative to `data_directory`, and fonts and word lists to `assets_directory`.
        """
        table = self._table | encode_record(self.resolve_settings(settings))
        if alphabet:
            table.setdefault("alphabet", alphabet)
        with self._report_errors():
            recipe = decode_record(Recipe, table)
        assets = {
            key: str(assets_directory / name)
            for key in _ASSET_FIELDS
            if (name := getattr(recipe, key))
        }
        return recipe.replace(
            scenes=tuple(s.replace(path=str(data_directory / s.path)) for s in recipe.scenes),
            word_crops=tuple(str(data_directory / name) for name in recipe.word_crops),
            **assets,
        )

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise DataError(f"{self._path}: {error}") from error
