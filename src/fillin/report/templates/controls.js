// A browser would break an option at its hyphens.
for (const advice of document.querySelectorAll(".remark, .command code")) {
  const parts = advice.textContent.split(/((?<!\S)--?[a-z][a-z-]*)/);
  const whole = (text) => Object.assign(document.createElement("span"), { className: "whole", textContent: text });
  advice.replaceChildren(...parts.map((part, position) => (position % 2 ? whole(part) : part)));
}

// Show the ranking, the verdict and the command that go with the weight of accuracy.
for (const control of document.querySelectorAll(".weight")) {
  const article = control.closest("article");
  const body = control.parentElement.querySelector("tbody");
  const rows = [...body.rows];
  const views = JSON.parse(control.dataset.views);

  control.addEventListener("input", (event) => {
    const percent = event.target.valueAsNumber;
    const weight = percent / 100;
    const view = views.findLast((each) => each.start <= percent);
    const top = control.getBoundingClientRect().top;

    view.order.forEach((number, position) => {
      const { cells, dataset, lastElementChild: last } = rows[number];
      const grmm = 1 / (weight / dataset.accuracy + (1 - weight) / dataset.time);
      cells[0].querySelector(".value").textContent = position + 1;
      cells[1].querySelector("small").textContent = view.notes[position];
      last.querySelector(".value").textContent = grmm.toFixed(3);
      last.querySelector(".bar").style.width = `${100 * grmm}%`;
    });
    body.prepend(...view.order.map((number) => rows[number])); // Those that failed stay last.
    article.querySelector("h1").textContent = view.headline;
    article.querySelector(".lead").textContent = view.lead;
    article.querySelector(".command code").textContent = view.command;
    control.querySelector("[name=accuracy]").value = `${percent}%`;
    control.querySelector("[name=time]").value = `${100 - percent}%`;
    // A longer verdict must not push the control from under the pointer.
    scrollBy(0, control.getBoundingClientRect().top - top);
  });
}
