"use strict";
// Only one page of rows is ever in the document, so large graphs sort as quickly as small ones.
const PAGE_SIZE = 100;
const COLUMN = { index: 0, label: 1, operator: 2, accumulated: 5, isolated: 8, cause: 16 };
const collator = new Intl.Collator("en", { numeric: true });

function format(value) {
  if (typeof value === "string" || (Number.isInteger(value) && value < 1e6)) return String(value);
  return value >= 0.01 && value < 1000 ? value.toPrecision(3) : value.toExponential(1);
}

function addNodeTable(section, devices) {
  section.append(document.getElementById("node-table").content.cloneNode(true));
  const find = (selector) => section.querySelector(selector);
  const [device, filter, headings] = [find("select"), find("input"), [...find(".columns").cells]];
  let [column, direction, start, rows] = [COLUMN.index, 1, 0, []];

  function showPage(first) {
    start = first;
    const page = rows.slice(start, start + PAGE_SIZE);
    const body = find("tbody");
    body.replaceChildren();
    for (const values of page) {
      const row = body.insertRow();
      row.classList.toggle("bad", Boolean(values[COLUMN.cause]));
      values.forEach((value, i) => {
        const cell = row.insertCell();
        cell.className = headings[i].className;
        cell.textContent = format(value);
      });
    }
    find(".controls output").textContent = page.length
      ? `${start + 1}–${start + page.length} of ${rows.length}`
      : "No node matches";
    find(".previous").disabled = start === 0;
    find(".next").disabled = start + PAGE_SIZE >= rows.length;
  }

  function arrange() {
    const wanted = filter.value.toLowerCase();
    const matches = (value) => typeof value === "string" && value.toLowerCase().includes(wanted);
    const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    rows = devices[device.selectedIndex].filter((row) => row.some(matches));
    rows.sort((a, b) => direction * order(a[column], b[column]));
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    showPage(0);
  }

  headings.forEach((heading, i) => {
    heading.onclick = () => {
      // Errors, counts and causes start with the worst; names start with A.
      direction = i === column ? -direction : i >= COLUMN.accumulated ? -1 : 1;
      column = i;
      arrange();
    };
  });
  device.onchange = filter.oninput = arrange;
  find(".previous").onclick = () => showPage(start - PAGE_SIZE);
  find(".next").onclick = () => showPage(start + PAGE_SIZE);
  find(".controls").prepend(device);
  device.hidden = false;
  arrange();
}

function nameNodeUnderPointer(figure, rows) {
  const [svg, output] = [figure.querySelector("svg"), figure.querySelector("output")];
  svg.onpointermove = (event) => {
    const { x } = new DOMPoint(event.x, event.y).matrixTransform(svg.getScreenCTM().inverse());
    const { left, right } = svg.dataset;
    const row = rows[Math.floor(((x - left) / (right - left)) * rows.length)];
    output.textContent = row
      ? `#${row[COLUMN.index]} ${row[COLUMN.operator]} ${row[COLUMN.label]}: accumulated ` +
        `${format(row[COLUMN.accumulated])}, isolated ${format(row[COLUMN.isolated])}`
      : "";
  };
  svg.onpointerleave = () => output.replaceChildren();
}

for (const section of document.querySelectorAll(".case")) {
  section.ontoggle = () => {
    if (!section.open || section.querySelector("table")) return;
    const devices = JSON.parse(section.querySelector("script").textContent);
    addNodeTable(section, devices);
    section.querySelectorAll("figure").forEach((f, i) => nameNodeUnderPointer(f, devices[i]));
  };
  section.ontoggle();
}
