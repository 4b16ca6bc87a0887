// The page's buttons, and when its charts are drawn.
for (const tabs of document.querySelectorAll(".tabs")) {
  const buttons = tabs.querySelectorAll(".buttons button");
  const pages = tabs.querySelectorAll("figure");
  buttons.forEach((button, chosen) => {
    button.onclick = () => buttons.forEach((other, place) => {
      other.setAttribute("aria-pressed", place === chosen);
      pages[place].hidden = place !== chosen;
    });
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

// Each chart is drawn when it comes near the screen, so that a long report opens at once.
const charts = [...document.querySelectorAll(".chart")];
const nearScreen = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) setTimeout(drawOnScreen, 0, entry.target);
}, { rootMargin: "400px" });
for (const chart of charts) {
  nearScreen.observe(chart);
  listenToTouch(chart);
  listenToKeys(chart);
}

function redrawNearScreen() {
  nearScreen.disconnect();
  for (const chart of charts) nearScreen.observe(chart);
}
DARK.addEventListener("change", redrawNearScreen);
addEventListener("resize", redrawNearScreen);

addEventListener("beforeprint", () => {
  for (const chart of charts) if (!chart.parentElement.querySelector(".on-paper")) drawOnPaper(chart);
});
