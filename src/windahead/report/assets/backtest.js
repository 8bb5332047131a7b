const { byLead, fans } = data;
const leadScores = {};
const actuals = rows(fans.actual, fans.times.length);
const fanRows = fans.models.map((text) => rows(text, fans.times.length));

function drawLeads() {
  const metric = byId("metric");
  const unit = Number(byId("lead-unit").value);
  const lines = (score, scale) => data.models.map((model, index) => ({
    name: plain(model),
    legendgroup: model,
    showlegend: scale > 0,
    x: byLead.hours,
    y: (leadScores[score] ??= rows(byLead[score], byLead.hours.length))(index * (data.units.length + 1) + unit, scale),
    mode: byLead.hours.length > 24 ? "lines" : "lines+markers",
    line: styleOf(model),
  }));
  const extremes = [...lines("max_positive_error", 100), ...lines("max_negative_error", -100)];
  return Promise.all([
    draw("leads", lines(metric.value, 100), title("Hours ahead"), title(metric.selectedOptions[0].dataset.axis)),
    draw("extremes", extremes, title("Hours ahead"), title("Largest errors, % of capacity")),
  ]);
}

function drawFans() {
  const unit = Number(byId("fan-unit").value);
  const row = fanRows[Number(byId("fan-model").value)];
  const [mean, low, lowish, highish, high] = [0, 1, 2, 3, 4].map((k) => row(5 * unit + k, data.capacity[unit]));
  const forecasts = (values) =>
    Array.from({ length: values.length / fans.leads }, (_, k) => values.slice(k * fans.leads, (k + 1) * fans.leads));
  const apart = (values) => forecasts(values).flatMap((part) => [...part, null]);
  const outline = (below, above) =>
    forecasts(below).flatMap((part, k) => [...part, ...forecasts(above)[k].reverse(), null]);
  const band = (below, above, first, last, opacity) =>
    fanBand(`q${first} to q${last}`, outline(fans.times, fans.times), outline(below, above), opacity, fans.leads > 1);
  const line = (name, values, color) =>
    ({ name, x: apart(fans.times), y: apart(values), mode: fans.leads > 1 ? "lines" : "markers", line: { color, width: 1.5 } });
  const traces = [
    band(low, high, fans.levels[0], fans.levels[3], 0.16),
    band(lowish, highish, fans.levels[1], fans.levels[2], 0.26),
    line("mean", mean, colours[0]),
    line("actual", actuals(unit, data.capacity[unit]), "#1b2733"),
  ];
  const shown = Math.max(2, Math.min(14, Math.floor(700 / fans.leads))) * fans.leads;
  const range = [fans.times.at(-Math.min(shown, fans.times.length)), fans.times.at(-1)];
  const x = { type: "date", range, title: { text: `Time (${data.zone})` } };
  return draw("fans", traces, x, title(data.simulated ? "MW (simulated)" : "MW"));
}

for (const id of ["metric", "lead-unit"]) byId(id).addEventListener("change", drawLeads);
for (const id of ["fan-model", "fan-unit"]) byId(id).addEventListener("change", drawFans);
byId("units").addEventListener("click", ({ target }) => {
  if (!target.dataset.unit) return;
  byId("fan-unit").value = target.dataset.unit;
  byId("lead-unit").value = Number(target.dataset.unit) + 1;
  drawLeads();
  drawFans();
  byId("fans").scrollIntoView({ block: "center", behavior: "smooth" });
});
Promise.all([drawLeads(), drawFans(), drawDetails()]).then(() => (document.body.dataset.ready = "true"));
