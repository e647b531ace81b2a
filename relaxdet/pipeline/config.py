"""Turns configs, presets, `--set` and flags into checked settings."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from relaxdet.errors import UsageError
from relaxdet.pipeline.settings import Settings

Layer = dict[str, Any]
"""Some of the settings, nested as in a config."""

PATH_KEYS = ("data", "images", "negatives", "model")
TEXT_KEYS = (*PATH_KEYS, "split", "classes", "scheduler")


def chosen(config: str | PathLike[str] | None, values: Mapping[str, Any], flags: Mapping[str, Any]) -> Layer:
    """What the user asked for, checked: the config, then single values, then the flags that are not None.

    Keys may be dotted.
    """
    given = {key: value for key, value in flags.items() if value is not None}
    layers = [{} if config is None else _read_config(config), _nested(values), _nested(given)]
    layer = _layered(layers)
    for key in PATH_KEYS:
        if isinstance(layer.get(key), str | PathLike):
            if layer[key] == "":
                raise UsageError(f"The path given for {key} is empty.")
            layer[key] = str(Path(layer[key]).expanduser())
    if isinstance(layer.get("classes"), str):
        layer["classes"] = [name.strip() for name in layer["classes"].split(",") if name.strip()]
        if not layer["classes"]:
            raise UsageError("--classes takes names with commas between them, such as car,person.")
    resolve(layer)
    return layer


def assigned(assignments: Iterable[str]) -> Layer:
    """The values of `--set KEY=VALUE`, each read as YAML."""
    return _layered(map(_read_assignment, assignments))


def resolve(*layers: Layer) -> Settings:
    """The defaults under the layers, of which the last wins."""
    try:
        return Settings.model_validate(_layered(layers))
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem) for problem in error.errors())
        raise UsageError("\n".join(problems)) from None


def presets() -> dict[str, Path]:
    """A wheel carries `configs/` inside the package; a checkout has it beside."""
    package = Path(__file__).resolve().parent.parent
    folder = package / "presets" if (package / "presets").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _read_config(config: str | PathLike[str]) -> Layer:
    path = Path(config).expanduser()
    if not path.exists() or path.is_dir():
        if str(config) not in presets():
            raise UsageError(f"{config} is neither a config file nor a preset ({', '.join(presets())}).")
        path = presets()[str(config)]
    return _read_yaml(path.read_bytes(), str(path))


def _read_assignment(assignment: str) -> Layer:
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not key or not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {assignment!r}.")
    if key in TEXT_KEYS and text != "null" and not text.startswith("["):
        return {key: text}
    return _read_yaml(f"{key}: {text}", f"--set {assignment}")


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _read_yaml(text: str | bytes, source: str) -> Layer:
    try:
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{source}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{source}: not valid YAML: {error}") from None
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise UsageError(f"{source} must hold lines of the form `key: value`.")
    # Names stay as typed: YAML would read the split 2007 as a number and the class `no` as false.
    typed = yaml.load(text, yaml.BaseLoader)
    values.update({key: typed[key] for key in TEXT_KEYS if key in typed and values[key] is not None})
    return _nested(values)


def _nested(values: Mapping[Any, Any]) -> Layer:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    layer: Layer = {}
    for dotted, value in values.items():
        key, *inner = str(dotted).split(".")
        for part in reversed(inner):
            value = {part: value}
        layer = _merged(layer, {key: value})
    return layer


def _layered(layers: Iterable[Layer]) -> Layer:
    return reduce(_merged, [{}, *layers])


def _merged(under: Layer, over: Layer) -> Layer:
    merged = dict(under)
    for key, value in over.items():
        both_sections = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_sections else value
    return merged


def _explain(problem: Mapping[str, Any]) -> str:
    # pydantic's location also holds list positions and the members of unions.
    known = list(_known_keys(Settings))
    names = {name for key in known for name in key.split(".")}
    parts = [part for part in problem["loc"] if part in names]
    if problem["type"] in ("extra_forbidden", "invalid_key"):
        unknown = [part for part in problem["loc"][:-1] if part in names] + [str(problem["loc"][-1])]
        value = problem["input"]
        while isinstance(value, dict) and value:
            name, value = next(iter(value.items()))
            unknown.append(str(name))
        key = ".".join(unknown)
        return f"Unknown setting {key}. The nearest known one is {_nearest(key, known)}."
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "model_type":
        reason = "it is a section, so set the keys inside it"
    if not parts:
        return f"Bad settings: {reason}."
    return f"Bad setting {'.'.join(parts)} = {problem['input']!r}: {reason[0].lower()}{reason[1:]}."


def _known_keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield prefix + name
            yield from _known_keys(field.annotation, f"{prefix}{name}.")
    for member in get_args(annotation):
        yield from _known_keys(member, prefix)


def _nearest(key: str, known: list[str]) -> str:
    """The last part counts twice, so that a right name in the wrong section is found."""

    def likeness(other: str) -> float:
        whole = SequenceMatcher(None, key.lower(), other).ratio()
        return whole + SequenceMatcher(None, key.lower().split(".")[-1], other.split(".")[-1]).ratio()

    return max(known, key=likeness)
