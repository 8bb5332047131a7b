// Clusters and the models' insides. Each chart is drawn only if the page has its place.
const words = (name) => plain(name.replace(/_mw$/, "").replaceAll("_", " "));
const styleOf = (model) =>
  model === "persistence" ? { color: "#8795a1", dash: "dot" } : { color: colours[data.models.indexOf(model) % colours.length] };
const title = (text) => ({ title: { text } });

function drawClusters() {
  const { mapped, groups } = data.clusters;
  const largest = Math.max(...groups.flatMap((group) => group.capacities));
  const traces = groups.map((group) => ({
    name: plain(group.cluster),
    x: group.x,
    y: group.y,
    text: group.farm.map((farm, k) => `${plain(farm)}, ${group.capacities[k]} MW, membership ${group.membership[k].toFixed(2)}`),
    hoverinfo: "text",
    mode: "markers",
    marker: { size: group.capacities.map((mw) => 6 + 16 * Math.sqrt(mw / largest)), opacity: group.membership.map((m) => 0.3 + 0.6 * m) },
  }));
  const stretch = 1 / Math.cos((groups[0].y[0] * Math.PI) / 180);
  const y = mapped ? { ...title("Latitude"), scaleanchor: "x", scaleratio: stretch } : title("Variance of power");
  const x = title(mapped ? "Longitude" : "Mean power, as a share of capacity");
  return draw("clusters", traces, x, { ...y, rangemode: "normal" }, { hovermode: "closest" });
}

function drawComponents({ quantities }) {
  const traces = quantities.map(({ quantity, variance_share, kept }) => ({
    name: words(quantity),
    type: "bar",
    x: variance_share.map((_, k) => k + 1),
    y: variance_share.map((share) => 100 * share),
    marker: { opacity: kept.map((is) => (is ? 1 : 0.35)) },
  }));
  return draw("components", traces, { ...title("Component (solid if kept)"), dtick: 1 }, title("% of variance"));
}

function drawAttention(panel) {
  const charts = ["spatial", "temporal"].map((kind) => {
    const { inputs, weights } = panel[kind];
    const colorscale = [[0, "#f2f7fb"], [1, "#084a7a"]];
    const trace = { type: "heatmap", x: panel.hours, y: inputs.map(words), z: weights, zmin: 0, zmax: Math.max(...weights.flat()), colorscale, colorbar: { thickness: 12 } };
    const y = { ...title(kind === "spatial" ? "Input" : "Step of the window"), type: "category", rangemode: "normal" };
    return draw(kind, [trace], title("Hours ahead"), y, { hovermode: "closest", showlegend: false });
  });
  return Promise.all(charts);
}

function drawBranches({ forecasts }) {
  const menu = byId("branches-origin");
  if (!menu.options.length) menu.append(...forecasts.map(({ label }, k) => new Option(label, k)));
  const { times, series } = forecasts[menu.value];
  const lines = (names) => names.filter((name) => series[name]).map((name) => ({ name: words(name), x: times, y: series[name], mode: "lines" }));
  const one = (id, name, unit) => draw(id, lines([name]), {}, { ...title(unit), rangemode: "normal" });
  return Promise.all([
    draw("branches", lines(["corrected_mw", "uncorrected_mw", "actual_mw"]), {}, title("MW"), { colorway: [colours[0], colours[1], "#1b2733"] }),
    draw("added", lines(Object.keys(series).filter((name) => name.startsWith("added_by"))), {}, title("MW")),
    one("speed", "wind_speed", "m/s"),
    one("pressure", "pressure_hpa", "hPa"),
  ]);
}

function drawInputs({ lines }) {
  const traces = lines.map(({ input, lead_minutes, effect }) => ({ name: input, x: lead_minutes, y: effect }));
  return draw("inputs", traces, title("Hours ahead"), title("Change without it, % of capacity"));
}

// With ties, any probability from the share below to the share at or below is right, so the nearest is drawn.
function drawReliability(level) {
  const traces = data.reliability.filter((row) => row.level === level).map(({ model, probability, below, at_or_below }) => ({
    name: plain(model),
    x: probability.map((p) => 100 * p),
    y: probability.map((p, k) => 100 * Math.min(Math.max(p, below[k]), at_or_below[k])),
    line: styleOf(model),
  }));
  const ideal = { name: "ideal", x: [0, 100], y: [0, 100], mode: "lines", line: { color: "#1b2733", width: 1 } };
  return draw(`reliability-${level}`, [ideal, ...traces], title(`Quantile (${level})`), title("% of outcomes below it"));
}

function drawDetails() {
  const drawers = { components: drawComponents, attention: drawAttention, inputs: drawInputs, branches: drawBranches };
  const panels = Object.entries(data.insides).map(([name, options]) => {
    const redraw = () => drawers[name](options[byId(`${name}-panel`).value]);
    byId(`${name}-panel`).closest("header").addEventListener("change", redraw);
    return redraw();
  });
  return Promise.all([data.clusters && drawClusters(), drawReliability("farm"), drawReliability("total"), ...panels]);
}

function filterHours() {
  for (const row of byId("hours").tBodies[0].rows) row.hidden = row.dataset.model !== byId("hours-model").selectedOptions[0].text;
}
if (byId("hours")) {
  byId("hours-model").addEventListener("change", filterHours);
  filterHours();
}
