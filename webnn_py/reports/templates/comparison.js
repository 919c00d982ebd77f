"use strict";
// Only one page of rows is ever in the document, so large graphs sort as quickly as small ones.
const PAGE_SIZE = 100;
const COLUMN = { index: 0, label: 1, operator: 2, accumulated: 5, isolated: 6, largest: 7, cause: 13 };
// From a label to the name of its group.
const FOLDS = {
  repeats: (label) => label.replace(/[_.]?\d+(?=\W|$)/g, "").replace(/\d+/g, "*"),
  layers: (label) => label.match(/^\D*\d+(?=[/.])|^.*[/.]/)?.[0] ?? label.replace(/_?\d+$/, ""),
};
const collator = new Intl.Collator("en", { numeric: true });

function format(value) {
  if (typeof value === "string" || (Number.isInteger(value) && value < 1e6)) return String(value);
  return value >= 0.01 && value < 1e6
    ? Number(value.toPrecision(3)).toLocaleString("en")
    : value.toExponential(1);
}

/** One row for several: the first index, the worst figures, and the words that they have. */
function summarize(name, members) {
  const row = members[0].map((first, i) => {
    const values = [...new Set(members.map((member) => member[i]))].filter(Boolean);
    if (typeof first === "number") return values.reduce((a, b) => Math.max(a, b), 0);
    return values.length > 2 ? `${values.length} kinds` : values.join(", ");
  });
  row.splice(0, 2, members[0][COLUMN.index], `${name} (${members.length} nodes)`);
  return Object.assign(row, { name, members });
}

function fold(rows, nameOf) {
  const groups = new Map();
  for (const row of rows) {
    const name = nameOf(row[COLUMN.label]) || row[COLUMN.operator];
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(row);
  }
  return [...groups].map(([name, all]) => (all.length > 1 ? summarize(name, all) : all[0]));
}

/** Returns a function that shows one node of one device. */
function addNodeTable(section, devices) {
  section.append(document.getElementById("node-table").content.cloneNode(true));
  const find = (selector) => section.querySelector(selector);
  const [device, filter, headings] = [find("select"), find("input"), [...find(".columns").cells]];
  const [folding, opened] = [find(".fold"), new Set()];
  let [column, direction, start, rows] = [COLUMN.index, 1, 0, []];

  function showPage(first) {
    start = first;
    const page = rows.slice(start, start + PAGE_SIZE);
    const body = find(".nodes tbody");
    body.replaceChildren();
    for (const values of page) {
      const row = body.insertRow();
      row.classList.toggle("bad", Boolean(values[COLUMN.cause]));
      if (values.members) {
        row.classList.add(opened.has(values.name) ? "opened" : "folded");
        row.onclick = () => {
          if (!opened.delete(values.name)) opened.add(values.name);
          arrange(start);
        };
      }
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

  function arrange(first = 0) {
    const wanted = filter.value.toLowerCase();
    const matches = (value) => typeof value === "string" && value.toLowerCase().includes(wanted);
    const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    rows = devices[device.selectedIndex].filter((row) => row.some(matches));
    const sorted = (some) => some.sort((a, b) => direction * order(a[column], b[column]));
    if (FOLDS[folding.value]) rows = fold(rows, FOLDS[folding.value]);
    rows = sorted(rows).flatMap((row) => [row, ...(opened.has(row.name) ? sorted(row.members) : [])]);
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    showPage(first);
  }

  headings.forEach((heading, i) => {
    heading.onclick = () => {
      // Errors, counts and causes start with the worst; names start with A.
      direction = i === column ? -direction : i >= COLUMN.accumulated ? -1 : 1;
      column = i;
      arrange();
    };
  });
  device.onchange = filter.oninput = folding.onchange = () => arrange();
  find(".previous").onclick = () => showPage(Math.max(start - PAGE_SIZE, 0));
  find(".next").onclick = () => showPage(start + PAGE_SIZE);
  find(".controls").prepend(device);
  device.hidden = false;
  arrange();
  return (place, index) => {
    [device.selectedIndex, filter.value, folding.value] = [place, "", "none"];
    [column, direction] = [COLUMN.index, 1];
    arrange(index);
    find(".controls").scrollIntoView();
  };
}

function followPointer(figure, devices, show) {
  const rows = devices[figure.dataset.device];
  const [svg, output] = [figure.querySelector("svg"), figure.querySelector("output")];
  const rowAt = (event) => {
    const { x } = new DOMPoint(event.x, event.y).matrixTransform(svg.getScreenCTM().inverse());
    const { left, right } = svg.dataset;
    return rows[Math.floor(((x - left) / (right - left)) * rows.length)];
  };
  svg.onclick = (event) => rowAt(event) && show(figure.dataset.device, rowAt(event)[COLUMN.index]);
  svg.onpointermove = (event) => {
    const row = rowAt(event);
    output.textContent = row
      ? `#${row[COLUMN.index]} ${row[COLUMN.operator]} ${row[COLUMN.label]}: error ` +
        `${format(row[COLUMN.accumulated])}, largest ${format(row[COLUMN.largest])}`
      : "";
  };
  svg.onpointerleave = () => output.replaceChildren();
}

for (const section of document.querySelectorAll(".case")) {
  section.ontoggle = () => {
    const data = section.querySelector("script"); // There is none if every device refuses.
    if (!section.open || !data || section.querySelector(".nodes")) return;
    const devices = JSON.parse(data.textContent);
    const show = addNodeTable(section, devices);
    for (const figure of section.querySelectorAll("figure[data-device]")) {
      followPointer(figure, devices, show);
    }
  };
  section.ontoggle();
}
