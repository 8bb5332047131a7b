const EVERY_MS = 2000;
const MOST_GROUPS = 12;
let board;
let drawn = "";
let chosen = "total";

// Text only ever enters the page as text nodes.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
const percent = (share) => (share == null ? "" : (100 * share).toFixed(1));
const megawatts = (value) => (value == null ? "" : value.toFixed(1));

function list(id, warnings, otherwise) {
  const items = warnings.map((text) => element("li", "warning", text));
  byId(id).replaceChildren(...(items.length ? items : [element("li", "", otherwise)]));
}

function series(unit) {
  const capacity = board.forecast.capacity[unit];
  return { capacity, actual: board.actuals(unit, capacity), fan: [0, 1, 2, 3, 4].map((k) => board.fans(5 * unit + k, capacity)) };
}

function drawFan(id, unit, large) {
  const { times, zone } = board.forecast;
  const { capacity, actual, fan: [mean, low, lowish, highish, high] } = series(unit);
  const mode = times.length > 1 ? "lines" : "markers";
  const band = (name, below, above, opacity) =>
    fanBand(name, [...times, ...times.toReversed()], [...below, ...above.toReversed()], opacity, times.length > 1);
  const traces = [
    band("q10 to q90", low, high, 0.16),
    band("q30 to q70", lowish, highish, 0.26),
    { name: "mean", x: times, y: mean, mode, line: { color: colours[0], width: 2 } },
    { name: "actual", x: board.past, y: actual, mode: "lines", line: { color: "#1b2733", width: 2 } },
  ];
  const origin = { type: "line", x0: board.past.at(-1), x1: board.past.at(-1), yref: "paper", y0: 0, y1: 1 };
  const more = { showlegend: large, shapes: [{ ...origin, line: { width: 1, dash: "dot", color: "#5b6b7a" } }] };
  if (!large) more.margin = { l: 40, r: 5, t: 5, b: 20 };
  const x = { type: "date", ...(large ? { title: { text: `Time (${zone})` } } : { tickformat: "%H:%M", tickangle: 0, nticks: 4 }) };
  return draw(id, traces, x, { range: [0, 1.02 * capacity], title: { text: "MW" } }, more);
}

function sparkline({ capacity, fan: [mean, low, , , high] }) {
  const points = (values) => values.map((mw, k) => `${(120 * k) / Math.max(values.length - 1, 1)},${23 - (22 * mw) / capacity}`);
  const holder = element("span", "");
  holder.innerHTML = `<svg width="120" height="24" aria-hidden="true">
    <polygon points="${[...points(low), ...points(high).reverse()].join(" ")}" fill="${colours[0]}" opacity="0.2"/>
    <polyline points="${points(mean).join(" ")}" fill="none" stroke="${colours[0]}"/></svg>`;
  return holder;
}

function link(name) {
  const button = element("button", "link", name);
  button.addEventListener("click", () => {
    chosen = name;
    drawMain();
    scrollTo({ top: 0 });
  });
  return button;
}

function drawMain() {
  const { units, capacity } = board.forecast;
  const unit = units.includes(chosen) ? units.indexOf(chosen) : units.length - 1;
  byId("shown").textContent = `${unit === units.length - 1 ? "Total" : chosen}, ${megawatts(capacity[unit])} MW installed`;
  byId("back").hidden = unit === units.length - 1;
  return drawFan("main", unit, true);
}

function drawGroups() {
  const { units, levels } = board.forecast;
  const of = (level) => [...units.keys()].filter((unit) => levels[unit] === level);
  const groups = [...of("cluster"), ...of("region")].slice(0, MOST_GROUPS);
  const key = JSON.stringify(groups.map((unit) => [unit, units[unit]]));
  if (byId("groups").dataset.key !== key) {
    for (const chart of byId("groups").querySelectorAll(".chart")) Plotly.purge(chart);
    const panel = (unit) =>
      element("section", "", element("h2", "", link(units[unit])), Object.assign(element("div", "chart"), { id: `unit-${unit}` }));
    byId("groups").replaceChildren(...groups.map(panel));
    byId("groups").dataset.key = key;
  }
  return groups.map((unit) => drawFan(`unit-${unit}`, unit, false));
}

function fillFarms() {
  const { units, levels } = board.forecast;
  const own = (values, name) => (values && Object.hasOwn(values, name) ? values[name] : null);
  const row = (name, unit) => {
    const farm = series(unit);
    const figures = [farm.capacity, farm.actual.at(-1), farm.fan[0][0], farm.fan[0].at(-1)];
    const silent = own(board.silent, name);
    return element(
      "tr",
      silent ? "warning" : "",
      element("td", "text", link(name)),
      ...figures.map((value) => element("td", "", megawatts(value))),
      element("td", "text", sparkline(farm)),
      element("td", "", percent(own(board.scores?.rmse, name))),
      element("td", "text", silent ? "stale" : "fresh"),
    );
  };
  byId("farms").replaceChildren(...units.filter((_, unit) => levels[unit] === "farm").map(row));
  sortRows(byId("farms").closest("table"));
}

function fillLists() {
  const { forecast, scores } = board;
  const ramp = ({ unit, way, probability, time }) =>
    `${way === "rise" ? "▲" : "▼"} ${unit}: ${Math.round(100 * probability)}% chance of a ${way}, most likely near ${time}`;
  list("warnings", forecast.warnings, "No warnings.");
  list("ramps", forecast.ramps.map(ramp), "None.");
  byId("ramp-rule").textContent = forecast.rampRule;
  const silent = Object.entries(board.silent).map(([name, when]) => `${name}: last reading ${when}`);
  list("feeds", [...new Set([...board.problems, ...forecast.notices, ...silent])], "All are fresh.");
  const row = (score) => element(
    "tr",
    "",
    element("td", "text", score.level === "total" ? "Total" : "Farms"),
    ...["rmse", "bias", "coverage80", "skill"].map((name) => element("td", "", percent(score[name]))),
  );
  byId("accuracy").replaceChildren(...(scores?.wholes ?? []).map(row));
  byId("accuracy-note").textContent = scores
    ? `Forecasts issued in the last ${scores.days} days, over all leads. RMSE and bias in % of capacity; cover of the 80% interval and skill against persistence in %.`
    : "No forecast has met its readings yet.";
}

function raise(state, alarm) {
  Object.assign(byId("state"), { textContent: state, className: alarm ? "bad" : "" });
  Object.assign(byId("alarm"), { textContent: alarm, hidden: !alarm });
}

async function refresh() {
  const model = byId("model").value;
  let next;
  try {
    const url = new URL(`board?${new URLSearchParams({ model })}`, location.origin + location.pathname);
    const reply = await fetch(url, { signal: AbortSignal.timeout(10000) });
    next = await reply.json();
    if (!reply.ok) return raise("No forecast", next.detail);
  } catch {
    return raise("Offline", "The service does not answer. What is shown may be out of date.");
  }
  if (model !== byId("model").value) return;
  const { origin, zone, about } = next.forecast;
  raise(next.stale ? "Stale" : data.live ? "Live" : "Not real time", next.stale ? `No forecast has been issued since ${origin}.` : "");
  byId("origin").textContent = `Forecast from ${origin} (${zone}), by ${about}`;
  if (JSON.stringify(next) === drawn) return;
  drawn = JSON.stringify(next);
  board = { ...next, actuals: rows(next.actual, next.past.length), fans: rows(next.forecast.fans, next.forecast.times.length) };
  fillLists();
  fillFarms();
  await Promise.all([drawMain(), ...drawGroups()]);
  document.body.dataset.ready = origin;
}

byId("model").addEventListener("change", refresh);
byId("back").addEventListener("click", () => {
  chosen = "total";
  drawMain();
});
(function again() {
  refresh().finally(() => setTimeout(again, EVERY_MS));
})();
