import math

import jax
import jax.numpy as jnp
import pytest
from jbeam_parts import BEAMS, NODES, column, declared, load, main_part

from jaxbeam.errors import InputError
from jaxbeam.formula import evaluator
from jaxbeam.jbeam.loading import vehicle_from_parts


def value_of(text, x=2.0, **sections):
    beams = [BEAMS, ["a", "b", {"note": text}]]
    return load(variables=declared(x=x), beams=beams, **sections).beams[0].values.get("note")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4 / 2 - 1", 4),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("-7 % 3 + fmod(-7, 3) * 10", -8),
        ("1/0", math.inf),
        (".5 + 0x10 + 1e1 + '2'", 28.5),
        ("0 and 5", 5),
        ("'' and 5", 5),
        ("nil or false or 7", 7),
        ("not 0", False),
        ("not nil == true", True),
        ("1 == true", False),
        ("'a' < 'b' and 'a' ~= 'b'", True),
        ("$absent == nil and 3 or $absent * 2", 3),
        ("$x == nil and 3 or $x * 2", 4),
        ("$x > 5 and $absent * 2 or 1", 1),
        ("$x > 1 and 'big' or 'small'", "big"),
        ("$x > 1 and false or 3", 3),
        ("$x < 1 or $x > 3", False),
        ("'n' .. $x .. 1.5", "n21.5"),
        ("#'abc' + #{1, 2} + ({a = 4}).a + ({5, 6})[2]", 15),
        ("round(-2.5) + round(2.5) + square(3) + sign(0)", 10),
        ("clamp(5, 0, 1) + max(1, 7, 3) + min(4, 2)", 10),
        ("smoothstep(0.25) + smootherstep(2)", 1.15625),
        ("smoothmin(1, 1, 0.4)", 0.95),
        ("deg(atan2(1, 1)) + log(8, 2) + cos(pi)", 47),
        ("case(true, 1, 2) + case(false, 10, 20)", 21),
        ("case(2.9, 1, 2, 3)", 2),
        ("case(9, 1, 2, 3) + case(nil, 1, 20) + case(1, false, 100)", 123),
        ("concat({'a', 1}, '-')", "a-1"),
        ("vec3(1, 2, 3).y", 2),
    ],
)
def test_lua_rules(text, expected):
    result = value_of("$=" + text)
    assert result == pytest.approx(expected)
    assert isinstance(result, bool) == isinstance(expected, bool)


@pytest.mark.parametrize(
    "text",
    [
        "$absent",
        "$=$absent + 1",
        "$=$x = 2",
        "$=case(true, 1, $absent * 2)",
        "$=os.exit()",
        "$=min()",
        "$=1 < 'a'",
    ],
)
def test_a_failed_expression_leaves_the_earlier_modifier_in_force(text):
    vehicle = load(variables=declared(x=2), beams=[BEAMS, {"beamDamp": 5}, {"beamDamp": text}, ["a", "b"]])
    assert column(vehicle.beams, "beamDamp") == [5]
    assert text in vehicle.warnings[0]


def test_cells_after_a_nil_are_lost():
    vehicle = load(nodes=[NODES, {"posZ": 9}, ["n", 0, 0, "$absent", {"nodeWeight": 1}]])
    assert vehicle.nodes[0].values == {"id": "n", "posX": 0, "posY": 0, "posZ": 9}


@pytest.mark.parametrize(
    "text",
    [
        "$x",
        "$=-$x^2 / (1 + sqrt($x)) + smoothmin($x, 2, 1) * atan($x)",
        "$=$x > 2.5 and $x * 10 or 1 / $x",
        "$=$x < 1 and 5 or $x < 2.5 and $x * 3 or $x ^ 2",
        "$=case(not ($x > 1 and $x < 2.5), $x * 7, $x)",
        "$=($x < 1 or $x > 2.5) and exp($x) or $components.half",
    ],
)
def test_a_recipe_gives_the_value_and_slope_of_a_fresh_load(text):
    def fresh(x):
        return value_of(text, x, components={"half": "$=$x / 2"})

    evaluate = evaluator([fresh(2.0)], ["$x"])
    values, slopes = jax.jit(lambda x: jax.jvp(evaluate, ({"$x": x},), ({"$x": x * 0 + 1},)))(
        jnp.array([1.8, 3.0])
    )
    for x, value, slope in zip([1.8, 3.0], values[0], slopes[0], strict=True):
        assert value == pytest.approx(fresh(x))
        assert slope == pytest.approx((fresh(x + 1e-6) - fresh(x - 1e-6)) / 2e-6, rel=1e-6)


def test_components_merge_and_can_be_rows():
    parts = {
        "car": main_part(
            slots=[["kit", "kit", ""]],
            components={
                "shock": {"damp": 1, "spring": 2},
                "row": ["a", "b", {"beamDamp": "$>>components.shock.damp"}],
            },
            beams=[BEAMS, {"$='beam' .. 'Spring'": "$=$components.shock.spring"}, "$>>components.row"],
        ),
        "kit": {"slotType": "kit", "components": {"shock": {"damp": 30}}},
    }
    assert vehicle_from_parts(parts).beams[0].values == {
        "id1": "a",
        "id2": "b",
        "beamSpring": 2,
        "beamDamp": 30,
    }


@pytest.mark.parametrize(
    ("text", "components"),
    [
        ("$=" + "1+" * 6000 + "1", {}),
        ("$=" + "-(" * 1000 + "1" + ")" * 1000, {}),
        ("$>>components.a", {"a": ["$>>components.a"]}),
        ("$=$components.a", {"a": "$=" + "-(" * 50 + "$components.a" + ")" * 50}),
        ("$>>components.0", {str(i): [f"$>>components.{i + 1}" + " " * 400] * 30 for i in range(9)}),
    ],
    ids=["long", "deep", "cycle", "deep cycle", "multiplying"],
)
def test_runaway_substitutions_are_refused(text, components):
    with pytest.raises(InputError, match=r"limit|nested"):
        value_of(text, components=components)
