// Draws each chart when it comes near the screen, so that a long report opens at once.
(() => {
  "use strict";
  const CONFIG = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "autoScale2d", "toImage"]],
    toImageButtonOptions: { scale: 2 },
  };
  const waiting = new Set(document.querySelectorAll(".chart"));

  function draw(chart) {
    if (chart.parentElement.hidden || !waiting.delete(chart)) return;
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
    Plotly.newPlot(chart, data, layout, CONFIG);
  }

  const observer = new IntersectionObserver((entries) => {
    for (const entry of entries) if (entry.isIntersecting) setTimeout(draw, 0, entry.target);
  }, { rootMargin: "400px" });
  waiting.forEach((chart) => observer.observe(chart));
  addEventListener("beforeprint", () => waiting.forEach(draw));

  for (const tabs of document.querySelectorAll(".tabs")) {
    const buttons = tabs.querySelectorAll(".buttons button");
    const pages = tabs.querySelectorAll("figure");
    buttons.forEach((button, chosen) => {
      button.onclick = () => {
        buttons.forEach((other, place) => {
          other.setAttribute("aria-pressed", place === chosen);
          pages[place].hidden = place !== chosen;
        });
        const chart = pages[chosen].querySelector(".chart");
        // The window may have changed size while it was hidden.
        if (waiting.has(chart)) draw(chart);
        else Plotly.Plots.resize(chart);
      };
    });
  }

  for (const button of document.querySelectorAll(".copy")) {
    button.onclick = async () => {
      const code = button.parentElement.nextElementSibling;
      getSelection().selectAllChildren(code);
      try {
        await navigator.clipboard.writeText(code.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Selected: press Ctrl+C";
      }
    };
  }
})();
