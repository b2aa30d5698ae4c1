// Rank the leaderboard again whenever the weight of accuracy changes.
for (const control of document.querySelectorAll(".weight")) {
  const body = control.parentElement.querySelector("tbody");
  const rows = [...body.querySelectorAll("tr[data-accuracy]")];

  control.addEventListener("input", (event) => {
    const percent = event.target.valueAsNumber;
    const weight = percent / 100;
    const grmm = ({ dataset }) => 1 / (weight / dataset.accuracy + (1 - weight) / dataset.time);
    const ranked = [...rows].sort((a, b) => grmm(b) - grmm(a));

    ranked.forEach((row, position) => {
      row.firstElementChild.querySelector(".value").textContent = position + 1;
      row.lastElementChild.querySelector(".value").textContent = grmm(row).toFixed(3);
      row.lastElementChild.querySelector(".bar").style.width = `${100 * grmm(row)}%`;
    });
    body.prepend(...ranked); // Methods that failed have no measures, and stay last.
    control.querySelector("[name=accuracy]").value = `${percent}%`;
    control.querySelector("[name=time]").value = `${100 - percent}%`;
  });
}
