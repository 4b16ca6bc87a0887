import jax

import jaxbeam

PARTS = """{"rig": {"slotType": "main",
"nodes": [["id", "posX", "posY", "posZ"], ["a", 0, 0, 0, {"fixed": true, "nodeWeight": 2}],
          ["b", 0, 0, 1, {"nodeWeight": 1200}], ["c", 0, 1, 1, {"nodeWeight": 3}]],
"beams": [["id1:", "id2:"], ["a", "b"]],
"hydros": [["id1:", "id2:"], ["b", "c", {"factor": 0.1, "inputSource": "<script>"}]]}}"""


def test_a_model_prints_in_a_few_lines_also_while_it_is_traced(tmp_path):
    (tmp_path / "rig.jbeam").write_text(PARTS)
    model = jaxbeam.load(tmp_path / "rig.jbeam")
    assert "1,205 kg" in repr(model) and "3, of which 1 fixed" in repr(model)
    assert len(repr(model).splitlines()) < 10
    assert "<table" in model._repr_html_() and "&lt;script&gt;" in model._repr_html_()
    traced = []
    jax.eval_shape(lambda model: traced.append(repr(model)), model)
    assert "Beams" in traced[0] and "kg" not in traced[0]
