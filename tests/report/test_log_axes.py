import pytest
from browser import DESKTOP, PHONE, opened

from fitting.output.report import render_report
from fitting.output.report.blocks import Curve, Figure, Section
from fitting.result import Result

# By range, as zooming would set it: the axes whose labels overlap, or are too few to read a scale from.
SWEEP = """async (ranges) => {
  const chart = document.querySelector(".chart"), found = [];
  for (const range of ranges) {
    await Plotly.relayout(chart, {"xaxis.range": [...range], "yaxis.range": [...range]});
    for (const axis of ["x", "y"]) {
      const labels = [...chart.querySelectorAll(`.${axis}tick text`)];
      const boxes = labels.map((label) => label.getBoundingClientRect());
      boxes.sort((a, b) => (axis === "y" ? b.top - a.top : a.left - b.left));
      const touch = (a, b) => axis === "y" ? b.bottom > a.top : b.left < a.right + 2;
      const clash = boxes.slice(1).some((box, place) => touch(boxes[place], box));
      if (clash || labels.length < 2) found.push([range, axis, labels.map((label) => label.textContent)]);
    }
  }
  return found;
}"""


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_labels_never_overlap_and_there_are_two_at_least(browser, tmp_path, device):
    figure = Figure("Log", "x", "y", [Curve("a", [1, 10], [1, 10])], log_x=True, log_y=True)
    path = tmp_path / "report.html"
    path.write_text(render_report(Result("converged"), [Section("Axes", [figure])]), "utf-8")
    spans = (0.01, 0.6, 0.98, 1.05, 1.18, 2.05, 3.1, 25)
    ranges = [[low, low + span] for low in (-4.7, 1.01) for span in spans]
    with opened(browser, path, device) as page:
        page.wait_for_selector(".xtick")
        assert page.evaluate(SWEEP, ranges) == []
