"""A learner's settings, declared once for `Learner`, the config file and the reference page."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
from msgspec import Meta

from kofd.errors import KofdError, UnknownSensor

MAX_SENSORS = 100_000
MAX_NAME = 200  # characters; names go into metrics and error messages
MAX_VALUE = 1e30  # above any physical reading, and far enough from overflow to take 4th powers
MAX_AHEAD = 2**24  # readings in queries fixed ahead, or in steps that await a label
_BY_SENSOR = ("costs", "max_gap", "always", "never", "sensor")

Task = Literal["regression", "classification", "field"]
MethodName = Literal["adaptive", "algorithm1", "aerr", "aelr"]
Loss = Literal["squared", "absolute", "hinge", "logistic"]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Positive = Annotated[float, Meta(gt=0, le=MAX_VALUE)]
Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]


class Sensor(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    unit: Annotated[str, Meta(max_length=MAX_NAME, description="Shown beside its values.")] = ""
    min: Annotated[
        float, Meta(ge=-MAX_VALUE, description="A lower reading is left out.")
    ] = -MAX_VALUE
    max: Annotated[float, Meta(le=MAX_VALUE, description="A higher reading is left out.")] = (
        MAX_VALUE
    )
    missing: Annotated[
        tuple[float, ...], Meta(description="Values that the sensor sends when it has none.")
    ] = ()
    lat: Annotated[
        Annotated[float, Meta(ge=-90, le=90)] | None, Meta(description="Degrees north.")
    ] = None
    lon: Annotated[
        Annotated[float, Meta(ge=-180, le=360)] | None, Meta(description="Degrees east.")
    ] = None

    def __post_init__(self) -> None:
        if not self.min < self.max:
            raise KofdError(f"min is {self.min:g}, which is not below max, {self.max:g}")


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sensors: Annotated[
        tuple[Name, ...],
        Meta(min_length=1, max_length=MAX_SENSORS, description="The sensors' names."),
    ]
    budget: Annotated[
        Positive, Meta(description="Readings per step or, with `costs`, their total cost.")
    ]
    task: Annotated[
        Task, Meta(description="Predict a number, a class, or every sensor (`field`).")
    ] = "regression"
    method: Annotated[MethodName, Meta(description="How to choose and to learn.")] = "adaptive"
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1, description="Fixes every random draw.")] = 0
    label_window: Annotated[
        int, Meta(ge=0, le=1_000_000, description="How many steps late a label may come.")
    ] = 1024
    reading_window: Annotated[
        int, Meta(ge=0, le=10_000, description="How many steps late an awaited reading may come.")
    ] = 256
    sensor: Annotated[
        dict[str, Sensor], Meta(description="Unit, valid range and position, by sensor.")
    ] = {}

    costs: Annotated[
        dict[str, Positive], Meta(description="The cost of a reading by sensor; 1 if not named.")
    ] = {}
    max_gap: Annotated[
        Count | dict[str, Count] | None,
        Meta(description="Ask for each sensor, or each one named, at least once in so many steps."),
    ] = None
    always: Annotated[tuple[str, ...], Meta(description="Sensors to read at every step.")] = ()
    never: Annotated[tuple[str, ...], Meta(description="Sensors never to ask for.")] = ()

    loss: Annotated[
        Loss | None,
        Meta(description="The paper's methods: squared if unset, or logistic for classes."),
    ] = None
    radius: Annotated[
        Positive | None, Meta(description="The paper's methods: B, the bound on the weights.")
    ] = None
    step_size: Annotated[
        Positive | None, Meta(description="The paper's methods: a constant step size η.")
    ] = None
    scale: Annotated[
        bool, Meta(description="The paper's methods: standardise readings and labels online.")
    ] = True

    def __post_init__(self) -> None:
        names = set(self.sensors)
        if len(names) < len(self.sensors):
            raise KofdError(f"sensor {Counter(self.sensors).most_common(1)[0][0]!r} is named twice")
        for setting in _BY_SENSOR:
            named = getattr(self, setting)
            for name in named if isinstance(named, dict | tuple) else ():
                if name not in names:
                    raise UnknownSensor(f"{setting} names {name!r}, which is not a sensor")
        if not self.costs and (self.budget % 1 or self.budget > len(names)):
            raise KofdError(
                f"the budget is {self.budget:g}, but must be a whole number from 1 to "
                f"{len(names)}, the number of sensors"
            )

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        """Build from plain values, with every type and range checked."""
        try:
            return msgspec.convert(msgspec.to_builtins(values, enc_hook=_plain), cls)
        except msgspec.ValidationError as error:
            raise KofdError(explain(error, cls.__struct_fields__)) from None

    def for_sensors(self, sensors: list[str]) -> Self:
        """These settings with other sensors, and nothing said of those that are gone."""
        values = {**msgspec.structs.asdict(self), "sensors": sensors}
        gone = set(self.sensors).difference(sensors)
        for setting in _BY_SENSOR:
            named = values[setting]
            if isinstance(named, dict):
                values[setting] = {name: x for name, x in named.items() if name not in gone}
            elif isinstance(named, tuple):
                values[setting] = [name for name in named if name not in gone]
        return self.check(values)

    def refuse(self, *settings: str) -> None:
        """For a method: a setting that it would not honour is an error, never ignored."""
        for setting in settings:
            if getattr(self, setting) != getattr(_UNSET, setting):
                raise KofdError(f"method {self.method} does not take {setting}")


_UNSET = Settings(sensors=("",), budget=1)
_TYPES = {"float": "a number", "int": "a whole number", "str": "text", "array": "a list"}


def explain(error: msgspec.ValidationError, fields: Sequence[str] = ()) -> str:
    """msgspec's message in plain words, with the setting first and the likely cure after it."""
    message, _, path = str(error).partition(" - at `$")
    path = path.strip(".`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", message):
        near = get_close_matches(unknown[1].lower(), () if path else fields, 1)
        message = f"unknown field `{unknown[1]}`" + "".join(f"; try `{name}`" for name in near)
    elif message.startswith("Expected"):
        message = re.sub(r"`(\w+)(?: \| null)?`", lambda t: _TYPES.get(t[1], t[0]), message)
    choices = {"task": Task, "method": MethodName, "loss": Loss}.get(path)
    if choices:
        message += f"; choose from {', '.join(get_args(choices))}"
    return f"{path}: {message}" if path else message


def _plain(value: Any) -> Any:
    """numpy's and pandas' values as Python's."""
    if not hasattr(value, "tolist"):
        raise KofdError(f"a setting cannot be a {type(value).__name__}")
    return value.tolist()
