"""What all tables of a study share: strict keys, and errors that name them."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dephase.errors import InputError
from dephase.spelling import suggestion

Positive = Annotated[float, Field(gt=0)]
#: The heading of each table, by which a misplaced key is sent home. ``schema`` fills it in.
HOMES: dict[str, type[Section]] = {}


def spelt_as(word: str, choices: Iterable[str], what: str) -> str:
    """The choice that a word spells, in any letter case."""
    choices = list(choices)
    for choice in choices:
        if choice.lower() == word.strip().lower():
            return choice
    raise InputError(f"unknown {what} {word!r}; {suggestion(word, choices)}")


class Section(BaseModel):
    """A table of the study."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            raise InputError(f"expected a table of keys below a [heading], not {table!r}")
        return {key: cls._tidy_value(key, value) for key, value in table.items()}

    @classmethod
    def _tidy_value(cls, key: str, value: Any) -> Any:
        if key not in cls.model_fields:
            homes = [f"[{name}]" for name, section in HOMES.items() if key in section.model_fields]
            if key in ("seed", "label"):
                homes = ["the top of the file, above every [heading]"]
            hint = f"it belongs in {' or '.join(homes)}" if homes else suggestion(key, cls.model_fields)
            raise InputError(f"unknown key {key!r}; {hint}")
        kind = cls.model_fields[key].annotation
        for choices in (get_args(each) for each in (kind, *get_args(kind)) if get_origin(each) is Literal):
            return spelt_as(value, choices, key) if isinstance(value, str) else value
        return int(value) if kind is int and isinstance(value, float) and value.is_integer() else value


def validated(section: type[Section], table: Any, *place: str) -> Any:
    """A section made from its table, or an InputError that names each faulty key."""
    try:
        return section.model_validate(table)
    except ValidationError as error:
        raise InputError("; ".join(_fault(details, place) for details in error.errors())) from None


def _fault(details: Any, place: tuple[str, ...]) -> str:
    key = ".".join(map(str, (*place, *details["loc"])))
    if details["type"] == "missing":
        return f"{key} is missing" if "." in key else f"the section [{key}] is missing"
    if details["type"] == "value_error":
        return f"{key}: {details['ctx']['error']}".removeprefix(": ")
    return f"{key}: {details['msg'].replace('Input should', 'should')}, not {details['input']!r}"
