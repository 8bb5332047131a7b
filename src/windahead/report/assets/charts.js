"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const colours = ["#0b6fb8", "#d9730d", "#2a9160", "#b0468c", "#7a5cc6", "#a08a00", "#c43d3d", "#12a0b0"];
const byId = (id) => document.getElementById(id);

// Plotly reads tags in labels, and users' names must stay text.
const plain = (text) => text.replace(/[&<>%]/g, (mark) => `&#${mark.charCodeAt(0)};`);

// Rows of packed shares, decoded on first use: row(index) gives `length` numbers, with null for a gap.
function rows(text, length) {
  let values;
  return (index, scale) => {
    values ??= new Uint16Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
    const row = values.subarray(index * length, (index + 1) * length);
    return Array.from(row, (value) => (value === 65535 ? null : (value * scale) / 10000));
  };
}

function draw(id, traces, x, y, more = {}) {
  const axis = { gridcolor: "#e8edf1", zeroline: false, automargin: true };
  const layout = {
    margin: { l: 50, r: 10, t: 30, b: 40 },
    font: { family: "system-ui, sans-serif", color: "#1b2733" },
    legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "x unified",
    showlegend: true,
    colorway: colours,
    xaxis: { ...axis, ...x },
    yaxis: { ...axis, rangemode: "tozero", hoverformat: ".2f", ...y },
    ...more,
  };
  return Plotly.react(id, traces, layout, { responsive: true, displayModeBar: false });
}

// A shaded band with the given outline. Where it has no width, a thick line stands for it.
function fanBand(name, x, y, opacity, wide) {
  const color = `rgba(11, 111, 184, ${opacity})`;
  return { name, x, y, fill: "toself", fillcolor: color, mode: "lines", line: { width: wide ? 0 : 5, color }, hoverinfo: "skip" };
}

function sortRows(table) {
  const heading = table.querySelector("th[data-way]");
  if (!heading) return;
  const cell = (row) => row.cells[heading.cellIndex].textContent;
  const order = (a, b) => (heading.classList.contains("text") ? cell(a).localeCompare(cell(b)) : cell(a) - cell(b));
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => heading.dataset.way * order(a, b)));
}

// A click on a heading sorts its table, and a second click reverses it.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const way = heading.dataset.way === "1" ? -1 : 1;
    for (const other of heading.parentElement.cells) delete other.dataset.way;
    heading.dataset.way = way;
    sortRows(heading.closest("table"));
  });
}
