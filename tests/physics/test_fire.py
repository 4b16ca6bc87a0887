"""Fire, against BeamNG's page on it and against SciPy, under both rule sets."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from specimens import FIXED, on_earth, parts, rows_of, run, with_world

import jaxbeam
from jaxbeam.stepper import Stepper

FUEL = {"chemEnergy": 500, "burnRate": 1, "flashPoint": 300, "smokePoint": 200, "specHeat": 0.1}
LIT = {**FUEL, "flashPoint": 10, "smokePoint": 5}  # alight from the start
INERT = {"flashPoint": 1900, "smokePoint": 100, "specHeat": 0.1}
TORCH = {**LIT, "burnRate": 10, "chemEnergy": 1e5}
MANIFOLD = {"baseTemp": 500, "conductionRadius": 0.1, "flashPoint": 100, "specHeat": 0.01}
# Each group is a kilometre from the next: by name, the distance along the group and the keys.
GROUPS = [
    {"lit": (0, {**LIT, "chemEnergy": 10})},
    {"more fuel": (0, {**LIT, "chemEnergy": 20})},
    {"faster": (0, {**LIT, "chemEnergy": 10, "burnRate": 3})},
    {"cold": (0, FUEL)},
    {
        "torch": (0, TORCH),
        "near": (2, FUEL),
        "far": (40, FUEL),
        "sealed": (-2, {**FUEL, "containerBeam": "tank"}),
    },
    {"torch 2": (0, TORCH), "stays sealed": (2, {**FUEL, "containerBeam": "other tank"})},
    {"torch 3": (0, TORCH), "no such beam": (2, {**FUEL, "containerBeam": "nothing"})},
    {
        "lamp": (0, TORCH),
        "at 5": (5, INERT),
        "at 10": (10, INERT),
        "heavy": (5, {**INERT, "nodeWeight": 4}),
        "absorbent": (5, {**INERT, "specHeat": 0.4}),
    },
    {"manifold": (0, MANIFOLD), "touching": (0.08, FUEL), "clear": (-0.12, INERT)},
    {"warm": (0, {**FUEL, "baseTemp": 250})},
    {"below smoke": (0, {**FUEL, "baseTemp": 150})},
    {"torch 4": (0, TORCH), "smokeless": (5, {**INERT, "smokePoint": 3000})},
    {"lone torch": (0, TORCH)},
]
SPARKS = {**INERT, "smokePoint": 1900, "specHeat": 1, "nodeWeight": 1, "selfIgnitionCoef": 0.5}
STARTS = {"scraped": (10, 0, 0), "no sparks": (10, 0, 0), "sparked fuel": (10, 0, 0), "struck": (0, 0, -10)}
FAINT = {"atol": 1e-3}  # °C that reach a node from the other groups
RULES = pytest.mark.parametrize("rules", ["documented", "game"])


def scene(rules):
    nodes = [
        [name, x, 1000 * number, 5, {**FIXED, "nodeWeight": 1, **keys}]
        for number, group in enumerate(GROUPS)
        for name, (x, keys) in group.items()
    ]
    nodes += [
        ["scraped", 0, -1000, 0, SPARKS],
        ["struck", 0, -2000, 0.001, SPARKS],
        ["no sparks", 0, -3000, 0, {**SPARKS, "selfIgnitionCoef": False}],
        ["sparked fuel", 0, -4000, 0, {**FUEL, "nodeWeight": 1, "selfIgnitionCoef": 1}],
        ["wall a", 0, 0, 9, FIXED],
        ["wall b", 0, 0, 10, FIXED],
    ]
    wall = {"beamSpring": 1000, "beamPrecompression": 0.5, "beamPrecompressionTime": 20}
    beams = [  # the first breaks at 10 s
        ["wall a", "wall b", {**wall, "containerBeam": "tank", "beamStrength": 250, "beamType": "|BOUNDED"}],
        ["wall a", "wall b", {**wall, "containerBeam": "other tank", "beamType": "|BOUNDED"}],
    ]
    neighbour = parts(nodes=[["n", 1, 1000 * (len(GROUPS) - 1), 5, {**FIXED, "nodeWeight": 1, **FUEL}]])
    objects = {"other": (neighbour, (0, 0, 0))}
    return on_earth(parts(nodes=nodes, beams=beams), objects, rules=rules, water_level=-50)


@jax.jit
def _shows(model, states):
    fire = Stepper(model).fire

    def shows(state):
        height = state.position[model.structure.fire.nodes, 2]
        return fire.smoke(state.fire, state.beams.intact), fire.flame(state.fire, height, state.beams.intact)

    return jax.vmap(shows)(jax.tree.map(lambda x: x[..., None] if x.ndim > 1 else x, states))


class Burn:
    """Twenty seconds of the scene; each output is a dict by node name."""

    def __init__(self, model):
        trace = run(model, 20, samples=1000, velocity=STARTS)
        names = [model.structure.node_names[node] for node in model.structure.fire.nodes]
        smoke, flame = (np.asarray(x)[..., 0] for x in _shows(model, trace.states))
        self.model, self.time = model, trace.time
        self.temperature, self.fuel, self.smoke, self.flame = (
            dict(zip(names, values.T.round(12), strict=True))
            for values in (trace.states.fire.temperature, trace.states.fire.fuel, smoke, flame)
        )


@pytest.fixture(scope="module")
def burns():
    return {rules: Burn(scene(rules)) for rules in ("documented", "game")}


@pytest.fixture
def burn(burns, rules):
    return burns[rules]


def alone(time, fuel, rate):
    """The temperature and fuel of a node of heat capacity 0.1 that is alight at 20 °C."""

    def change(_, state):
        temperature, left = state
        intensity = min(2 * left / fuel, 1) * temperature / 1950 * rate * (left > 0.01 * fuel)
        return (100 * intensity - 0.015 * (temperature - 20)) / 0.1, -3 * intensity

    return solve_ivp(change, time[[0, -1]], (20, fuel), t_eval=time, rtol=1e-7, max_step=0.1).y


@RULES
def test_burning_turns_fuel_into_heat_as_scipy_says(burn):
    temperature, fuel = alone(burn.time, 10, 1)
    assert temperature.max() > 1000
    assert_allclose(burn.temperature["lit"], temperature, rtol=0.02)
    assert_allclose(burn.fuel["lit"], fuel, atol=0.12)


@RULES
def test_fuel_only_falls_and_only_by_burning(burn):
    for name, fuel in burn.fuel.items():
        assert (np.diff(fuel) <= 0).all()
        assert fuel.min() >= 0
        assert fuel[-1] == fuel[0] or burn.smoke[name].any()
    assert_allclose(burn.temperature["cold"], 20, **FAINT)
    assert max(temperature.max() for temperature in burn.temperature.values()) == 1950


@RULES
def test_more_fuel_burns_longer_and_a_higher_rate_fiercer(burn):
    half_gone = {name: burn.time[(fuel < fuel[0] / 2).argmax()] for name, fuel in burn.fuel.items()}
    assert 0 < half_gone["faster"] < half_gone["lit"] < half_gone["more fuel"]
    assert burn.flame["faster"].max() > 2 * burn.flame["lit"].max()
    assert burn.fuel["faster"][-1] == burn.flame["faster"][-1] == 0


@RULES
def test_a_burnt_out_node_cools_faster_in_wind(burn):
    for airspeed, run_ in ((0, burn), (50, Burn(with_world(burn.model, wind=(0, 50, 0))))):
        excess = run_.temperature["faster"][-100:] - 20
        rate = -np.diff(np.log(excess)) / 0.02
        assert_allclose(rate, 0.0006 * (25 + 0.2 * airspeed) / 0.1, rtol=1e-3)


@RULES
def test_water_keeps_a_fire_out_and_quenches_heat(burn):
    wet = Burn(with_world(burn.model, water_level=50))
    assert wet.fuel["torch"][-1] == 1e5
    assert_allclose(wet.temperature["torch"], 20, **FAINT)
    assert burn.temperature["struck"][2] > 44
    assert wet.temperature["struck"][10] < 20.01


@RULES
def test_fire_spreads_to_a_near_node_and_not_to_a_far_one_or_another_vehicle(burn):
    assert burn.flame["near"][-1] > 0.9
    assert burn.fuel["far"][-1] == 500
    assert burn.temperature["far"].max() < 22
    assert_allclose(burn.temperature["other/n"], 20, **FAINT)


@RULES
def test_radiation_falls_with_distance_and_heats_by_mass_and_specific_heat(burn):
    def received(name, capacity):
        temperature = burn.temperature[name][500:502]
        return capacity * np.diff(temperature)[0] / 0.02 + 0.015 * (temperature.mean() - 20)

    for name, distance, capacity in (
        ("at 5", 5, 0.1),
        ("at 10", 10, 0.1),
        ("heavy", 5, 0.4),
        ("absorbent", 5, 0.4),
    ):
        assert_allclose(received(name, capacity), 24 * 10 / (1 + distance**3), rtol=2e-3)


def test_only_in_the_game_a_flame_must_pass_a_nodes_smoke_point_to_warm_it(burns):
    warmed = burns["documented"].temperature
    assert_allclose(warmed["smokeless"], warmed["at 5"], **FAINT)
    assert warmed["smokeless"][-1] > 100
    assert_allclose(burns["game"].temperature["smokeless"], 20, **FAINT)


@pytest.mark.parametrize(("rules", "ignition"), [("documented", 300), ("game", 200)])
def test_smoke_burning_and_flames_begin_at_their_temperatures(burn, ignition):
    temperature = burn.temperature["near"]
    for begun, threshold in (
        (burn.smoke["near"] > 0, 200),
        (burn.fuel["near"] < 500, ignition),
        (burn.flame["near"] > 0, 300),
    ):
        first = begun.argmax()
        assert temperature[first - 1] < threshold + 1
        assert temperature[first] > threshold - 1
    assert not burn.smoke["below smoke"].any()


def test_between_its_two_points_a_node_only_smokes_as_documented_but_burns_in_the_game(burns):
    assert burns["documented"].smoke["warm"].all()
    assert burns["documented"].fuel["warm"][-1] == 500
    assert burns["game"].fuel["warm"][-1] < 500


def test_a_sealed_tank_stays_cold_until_its_beam_breaks(burns):
    burn = burns["documented"]
    assert_allclose(burn.temperature["sealed"][burn.time < 10], 20, **FAINT)
    assert burn.temperature["sealed"][505] > 25
    assert burn.flame["sealed"][-1] > 0.9
    assert_allclose(burn.temperature["stays sealed"], 20, **FAINT)
    assert_allclose(burn.temperature["no such beam"], 20, **FAINT)


def test_in_the_game_a_sealed_tank_warms_but_cannot_ignite(burns):
    burn = burns["game"]
    assert burn.temperature["sealed"][499] > 300
    assert burn.fuel["sealed"][499] == 500 > burn.fuel["sealed"][502]
    assert burn.fuel["stays sealed"][-1] == 500 > burn.fuel["no such beam"][-1]


def test_a_base_temperature_is_held_and_conducted_within_its_radius(burns):
    burn = burns["documented"]
    assert burn.temperature["manifold"].min() == 500
    assert_allclose(burn.temperature["below smoke"], 150, **FAINT)
    assert burn.fuel["touching"][-1] < 500
    # Without a flame beside it, the node outside the radius would stay cold.
    before = burn.flame["touching"] == 0
    assert_allclose(burn.temperature["clear"][before], 20, **FAINT)
    assert_allclose(burn.temperature["touching"][1], 500 - 480 * np.exp(-0.02 * 0.2 / 0.08 / 0.1), rtol=0.05)


def test_in_the_game_a_node_warms_to_its_base_and_conducts_only_once_hot(burns):
    burn = burns["game"]
    assert_allclose(burn.temperature["below smoke"], 150 - 130 * np.exp(-0.15 * burn.time), rtol=1e-3)
    assert_allclose(burn.temperature["touching"][burn.temperature["manifold"] < 99], 20, **FAINT)
    assert burn.fuel["touching"][-1] < 500


@RULES
def test_scraping_and_impacts_add_heat_that_may_or_may_not_ignite(burn):
    for name in ("scraped", "struck"):  # half of 50 J
        assert_allclose(burn.temperature[name].max(), 45, rtol=0.015)
        assert not burn.smoke[name].any()
    assert_allclose(burn.temperature["no sparks"], 20, **FAINT)
    assert burn.flame["sparked fuel"][-1] > 0


EXAMPLES = """{"engine": {"slotType": "main", "nodes": [["id", "posX", "posY", "posZ"],
    {"nodeWeight": 11.16, "group": "block"},
    ["inline", 0, 0, 0.3, {KEYS}],
    ["after inline", 0, 1, 0.3],
    {KEYS}
    ["first", 0, 2, 0.3],
    ["second", 0, 3, 0.3],
    {"flashPoint": false, "smokePoint": false, "chemEnergy": false, "burnRate": false, "specHeat": false,
     "baseTemp": false, "conductionRadius": false, "containerBeam": false, "selfIgnitionCoef": false}
    ["after reset", 0, 4, 0.3],
    ["defaults", 0, 5, 0.3, {"flashPoint": 400}],
]}}""".replace(
    "KEYS",
    """"flashPoint": 600, "smokePoint": 550, "chemEnergy": 500, "burnRate": 0.39, "specHeat": 0.1,
    "baseTemp": 500, "conductionRadius": 0.09, "containerBeam": false, "selfIgnitionCoef": false""",
)


@RULES
def test_keys_apply_inline_or_until_false_resets_them(rules, tmp_path):
    (tmp_path / "engine.jbeam").write_text(EXAMPLES)
    model = jaxbeam.load(tmp_path / "engine.jbeam", settings=jaxbeam.Settings(rules=rules))
    layout, fire = model.structure.fire, model.params.fire
    order = np.searchsorted(layout.nodes, rows_of(model, "inline", "first", "second", "defaults"))
    assert len(layout.nodes) == len(set(order)) == 4
    assert not layout.contained.any()
    assert layout.has_base[order].tolist() == [True, True, True, False]
    columns = fire.fuel, fire.burn_rate, fire.flash_point, fire.smoke_point, fire.specific_heat
    columns += fire.self_ignition, fire.conduction_radius
    expected = [[500, 0.39, 600, 550, 0.1, 0, 0.09]] * 3 + [[0, 0, 400, 400, 1, 0, 0]]
    assert_allclose(np.transpose(columns)[order], expected)
