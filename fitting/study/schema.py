"""The study file's tables, as records that can also be built in code. Numbers are SI, temperatures °C."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..frames import Frame, as_source
from .source import Source

Fit = Literal["fit"]
Axis = Literal["x", "y", "z"]
Kind = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]  # of rig, sensor or input
Column = str | int
Selector = str | list[str] | dict[str, Any]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Vector = tuple[float, float, float]
EXTREMES = ("peak", "max", "min", "range")  # the measures that see every step of a run

MOTION_RATIOS = (0.05, 5.0)  # wider than any car's, and narrow enough to catch a percentage


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, populate_by_name=True, allow_inf_nan=False, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Takes a choice in any letter case, and keeps true from passing for the number 1."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError(f"{info.field_name} takes a value, not {str(value).lower()}.")
        if isinstance(value, str):
            return next((one for one in _choices(annotation) if one.lower() == value.strip().lower()), value)
        return value


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


class ModelFile(Table):
    path: Path
    config: str | None = None
    common: Path | list[Path] | None = None
    game: Path | None = None
    stand_in_wheels: bool = False
    variables: dict[str, float] = {}
    cargo: dict[str, float] = {}  # kg, by cargoGroup
    result: Path | None = None  # of the fit that wrote this model, if it was moved from there

    @property
    def common_paths(self) -> list[Path]:
        return [self.common] if isinstance(self.common, Path) else self.common or []


class SceneObject(ModelFile):
    """A further body in the scene. Its nodes and beams are named `<name>/<id>`."""

    name: str
    position: Vector = (0.0, 0.0, 0.0)
    result: None = None  # only the [model] can be fitted


class Simulation(Table):
    step: Positive = 0.0005
    precision: Literal["float64", "float32"] = "float64"
    smoothing: NotNegative = 1.0
    rules: Literal["documented", "game"] = "documented"
    plate_coefficient: Positive | None = None


class Signal(Table):
    """A generated input, which is zero until it starts. Its shape is given in seconds or in metres."""

    kind: Literal["sine", "sweep", "step", "bump", "kerb", "road"]
    amplitude: float | None = None  # in the input's unit
    frequency: Positive | tuple[Positive, Positive] | None = None  # Hz; from and to, for a sweep
    duration: Positive | None = None  # s: of a sweep, of a bump, or of a step's rise
    falloff: Positive | None = None  # Hz; above it a sweep keeps its peak speed instead of its amplitude
    wavelength: Positive | None = None  # m
    length: Positive | None = None  # m
    road_class: Literal["A", "B", "C", "D", "E", "F", "G", "H"] | None = Field(default=None, alias="class")
    band: tuple[Positive, Annotated[float, Field(gt=0, le=20)]] | None = None  # cycles/m
    seed: Annotated[int, Field(ge=0)] = 0
    speed: Annotated[float, Field(gt=0, le=400)] | None = None  # m/s
    delay: float = 0.0  # s before it starts
    distance: float = 0.0  # m before it starts


class Input(Table):
    kind: Kind
    wheel: str | None = None
    nodes: Selector | None = None
    axis: Axis | None = None
    channel: str | None = None
    column: Column | None = None
    value: float | None = None
    signal: Signal | None = None
    gain: float = 1.0
    lowpass: Positive | None = None  # Hz, zero phase
    screen: bool = True  # False keeps samples that look bad


class Sensor(Table):
    name: str
    kind: Kind
    nodes: Selector | None = None
    beams: Selector | None = None
    group: str | None = None
    wheel: str | None = None
    axis: Axis | None = None
    column: Column | None = None
    # logged(t) = gain * (1 + gain_drift * t) * simulated(t - delay) + offset + offset_drift * t
    offset: float | Literal["fit", "rest"] = 0.0  # "rest" zeroes the sensor at the settled pose
    gain: float | Fit = 1.0
    delay: float | Fit = 0.0
    gain_drift: float | Fit = 0.0  # for each second since the first sample that is compared, like the next
    offset_drift: float | Fit = 0.0
    noise: Positive | None = None
    lowpass: Positive | None = None
    screen: bool = True


class Initial(Table):
    """A shift of some nodes' starting position or velocity along one axis."""

    nodes: Selector = "*"
    axis: Axis
    position: float | Fit = 0.0
    velocity: float | Fit = 0.0


class Terrain(Table):
    """Ground that is not flat: a road profile along the direction of travel, or a height map."""

    signal: Signal | None = None
    data: Path | None = None  # a profile (distance, height) or, with `spacing`, a grid of heights
    spacing: Positive | None = None
    slope: tuple[float, float] = (0.0, 0.0)  # dz/dx, dz/dy


class LapChannel(Table):
    """logged(t) = gain * true(t - delay) + offset, in SI. What is left out is worked out from the log."""

    column: str | None = None  # "none" leaves the channel out
    gain: float | None = None
    offset: float | None = None
    delay: float | None = None


class Experiment(Table):
    """Keys left as None take the rig's default."""

    name: str
    rig: Kind = "free"
    data: Path | Frame | None = None  # in code, also a DataFrame or a dict of arrays
    sheet: str | int | None = None
    where: dict[str, float | str] = {}  # keeps the rows in which each named column has that value
    time: Column | None = None
    rate: Positive | None = None
    duration: Positive | None = None
    window: tuple[float, float] | None = None
    role: Literal["fit", "validate"] = "fit"
    settle: bool | None = None
    gravity: float | None = None
    ground: str | bool | None = None
    terrain: Terrain | None = None
    air_density: NotNegative = 1.225
    wind: Vector = (0.0, 0.0, 0.0)
    water_level: float | None = None
    ambient_temperature: float = 20.0
    velocity: tuple[float | Fit, float | Fit, float | Fit] | Fit = (0.0, 0.0, 0.0)
    drop: NotNegative = 0.0
    contact: Literal["rigid", "compliant"] | None = None
    contact_stiffness: Positive | None = None  # N/m for each node, when compliant
    self_collision: bool | None = None
    collision_capacity: Annotated[float, Field(gt=0, le=1000)] = 1.0  # scales the lists of near pairs
    table: bool = False  # dyno: each row is a steady speed of its own, and there is no time
    seal_travel: Positive = 1e-4  # dyno: m over which seal_friction turns, unless a parameter fits it
    mass: Positive | None = None  # coastdown, like the next six; the model's if left out
    rotating_mass: NotNegative = 0.0  # adds inertia but no weight
    f1: float = 0.0  # N*s/m, the loss in proportion to speed, unless a parameter fits it
    headwind: float = 0.0  # m/s against the direction of travel
    grade: Annotated[float, Field(ge=-0.5, le=0.5)] = 0.0  # rise over run, uphill positive
    reverse: bool = False  # goes the other way, so a fitted grade or headwind changes sign
    bin_width: Positive | None = None  # m/s; with `table`, each row is a speed bin
    coasts: list[tuple[float, float]] = []  # coastdown: the parts to compare, each from its own start speed
    laps: list[int] = []  # lap, like the next: the laps to use, or else all
    channels: dict[str, LapChannel] = {}  # by role, such as travel_FL
    variables: dict[str, float] = {}  # this run's own, such as a load
    cargo: dict[str, float] = {}  # kg, by cargoGroup, on top of the model's
    inputs: list[Input] = Field(default=[], alias="input")
    sensors: list[Sensor] = Field(default=[], alias="sensor")
    initial: list[Initial] = []

    @field_validator("data", mode="wrap")
    @classmethod
    def _as_source(cls, data: Any, _: Any, info: ValidationInfo) -> Path | Frame | None:
        return data_of(info.data.get("name", ""), data)


def data_of(experiment: str, data: Any) -> Path | Frame | None:
    return None if data is None else as_source(data, f"data of {experiment}")


class Parameter(Table):
    """With no selector and no variable, `key` names a constant of the rig, such as `gas_force`."""

    name: str
    key: str | None = None
    beams: Selector | None = None
    nodes: Selector | None = None
    triangles: Selector | None = None
    wheels: Selector | None = None
    variable: str | None = None
    bounds: tuple[float, float] | None = None
    start: float | None = None
    scale: bool = False
    each: bool = False  # one value for each matching row, instead of one for all
    prior: tuple[float, Positive] | None = None
    settings: Path | None = None  # a result of dyno --settings, or its folder, to choose among
    motion_ratio: Annotated[float, Field(ge=MOTION_RATIOS[0], le=MOTION_RATIOS[1])] | None = (
        None  # real car's
    )
    start_setting: str | None = None  # what `start` means beside `settings`

    @model_validator(mode="before")
    @classmethod
    def _start_by_name(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or keys.get("settings") is None or keys.get("start") is None:
            return keys
        return {**keys, "start": None, "start_setting": str(keys["start"])}


class FitOptions(Table):
    method: Literal["auto", "adam", "lbfgs", "gauss-newton"] = "auto"
    starts: Annotated[int, Field(ge=1)] | None = None
    loss: Literal["squares", "huber", "soft_l1", "cauchy"] = "squares"
    shooting_window: Positive | Literal["auto", "off"] = "auto"  # s
    seed: Annotated[int, Field(ge=0)] = 0


class Measure(Table):
    """One number from a run: a measure of a sensor or, in code, any JAX function of the recorded signals."""

    experiment: str | list[str]
    sensor: str | None = None
    measure: Literal["rms", "std", "mean", "peak", "max", "min", "range", "final", "comfort"] | None = None
    function: Callable[..., Any] | None = Field(default=None, exclude=True)  # (time, signals) -> scalar
    name: str | None = None
    over: Literal["mean", "worst"] | None = None  # how several experiments are combined


class Objective(Measure):
    weight: NotNegative = 1.0
    goal: Literal["min", "max"] = "min"
    relative: bool = False  # counts as a share of its value at the start, so that units don't matter


class Constraint(Measure):
    max: float | None = None
    min: float | None = None


class Target(Table):
    """A figure of the car at rest, as `inspect` reads it."""

    quantity: Literal[
        "mass",
        "front_weight",
        "ride_height",
        "ride_frequency",
        "damping_ratio",
        "drag_area",
        "downforce_area",
    ]
    axle: Literal["front", "rear"] | None = None
    value: float
    tolerance: Positive | None = None  # either way, in the value's unit


class DesignOptions(Table):
    front: Annotated[int, Field(ge=0, le=256)] | None = None  # points on the trade-off of two objectives
    iterations: Annotated[int, Field(ge=1)] | None = None


class Study(Table):
    """A whole study. `load_study` makes its paths absolute; in code they start from the working folder."""

    format: Literal[1] = 1
    model: ModelFile | None = None
    objects: list[SceneObject] = Field(default=[], alias="object")
    simulation: Simulation = Simulation()
    experiments: list[Experiment] = Field(default=[], alias="experiment")
    parameters: list[Parameter] = Field(default=[], alias="parameter")
    fit: FitOptions = FitOptions()
    optimize: DesignOptions = DesignOptions()
    objectives: list[Objective] = Field(default=[], alias="objective")
    constraints: list[Constraint] = Field(default=[], alias="constraint")
    targets: list[Target] = Field(default=[], alias="target")
    _source: Source = PrivateAttr(default_factory=Source)

    @property
    def source(self) -> Source:
        """The file and lines that this study was read from."""
        return self._source
