"use strict";
const words = (text = "") => text.split(" ").filter(Boolean);

// The lanes that `start` reaches along `links`. A Set's loop also visits what is added on the way.
function reach(start, links) {
  const seen = new Set(start);
  for (const lane of seen) links.get(lane)?.forEach((next) => seen.add(next));
  return seen;
}

document.addEventListener("click", ({ target }) => {
  const wasPicked = target.classList.contains("picked");
  for (const old of document.querySelectorAll(".lit")) old.classList.remove("lit", "picked");
  if (wasPicked || !target.dataset.lane) return;

  const all = target.closest("section").querySelectorAll("[data-lane]");
  const [sources, sinks] = [new Map(), new Map()];
  const link = (links, from, to) => (links.get(from) ?? links.set(from, []).get(from)).push(to);
  for (const { dataset } of all) {
    for (const source of words(dataset.from)) {
      link(sources, dataset.lane, source);
      link(sinks, source, dataset.lane);
    }
  }
  const start = words(target.dataset.lane);
  const flow = new Set([...reach(start, sources), ...reach(start, sinks)]);
  for (const element of all) {
    if (words(element.dataset.lane).some((lane) => flow.has(lane))) {
      element.classList.add("lit");
      element.closest("tr").classList.add("lit");
    }
  }
  target.classList.add("picked");
});
