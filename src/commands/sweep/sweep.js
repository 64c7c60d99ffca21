// The sliders and the plots of a sweep's page. They are made from its contact sheet.
const sliders = [...document.querySelectorAll("#viewer input")];
const points = [...document.querySelectorAll("#sheet figure")];
const numberRows = [...document.querySelectorAll("#viewer tr")];
const scores = numberRows.filter((row) => row.className === "score").map((row) => row.dataset.name);
const PLOT = { width: 250, height: 160, left: 62, right: 8, top: 20, bottom: 34 };

const valuesOf = (slider) => [...slider.list.options].map((option) => option.label);
const counts = sliders.map((slider) => valuesOf(slider).length);
const strides = counts.map((_, axis) => counts.slice(axis + 1).reduce((a, b) => a * b, 1));
const placeOf = (point, axis) => Math.floor(point / strides[axis]) % counts[axis];
const brief = (number) => String(Number(number.toPrecision(4)));

function draw(parent, tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

// One score along one setting, through the chosen point. Its values stand evenly apart.
function plot(parent, score, axis, chosen) {
  const labels = valuesOf(sliders[axis]);
  const first = chosen - placeOf(chosen, axis) * strides[axis];
  const marks = labels
    .map((label, place) => ({ label, place, point: first + place * strides[axis] }))
    .map((mark) => ({ ...mark, value: Number.parseFloat(points[mark.point].dataset[score]) }))
    .filter((mark) => Number.isFinite(mark.value));
  if (marks.length === 0) return;
  const low = Math.min(...marks.map((mark) => mark.value));
  const high = Math.max(...marks.map((mark) => mark.value));
  const { left, top } = PLOT;
  const width = PLOT.width - left - PLOT.right;
  const height = PLOT.height - top - PLOT.bottom;
  const x = (mark) => left + (width * mark.place) / (labels.length - 1);
  const y = (mark) => top + height * (high > low ? (high - mark.value) / (high - low) : 0.5);

  const svg = draw(parent, "svg", { width: PLOT.width, height: PLOT.height, role: "img" });
  const write = (x, y, anchor, text) => draw(svg, "text", { x, y, "text-anchor": anchor }, text);
  write(left + width / 2, top - 8, "middle", score);
  write(left - 6, top + 4, "end", brief(high));
  write(left - 6, top + height + 4, "end", brief(low));
  write(left, top + height + 16, "start", labels[0]);
  write(left + width, top + height + 16, "end", labels[labels.length - 1]);
  write(left + width / 2, top + height + 30, "middle", sliders[axis].name);
  draw(svg, "rect", { x: left, y: top, width, height, opacity: 0.3 });
  draw(svg, "polyline", { points: marks.map((mark) => `${x(mark)},${y(mark)}`).join(" ") });
  for (const mark of marks) {
    const look = mark.point === chosen ? { r: 5, class: "chosen" } : { r: 2.5 };
    const dot = draw(svg, "circle", { cx: x(mark), cy: y(mark), ...look });
    draw(dot, "title", {}, `${mark.label}: ${mark.value}`);
    dot.addEventListener("click", () => show(mark.point));
  }
}

function show(chosen) {
  const picture = points[chosen].querySelector("img");
  document.getElementById("whole").src = picture.src;
  if (picture.dataset.middle) document.getElementById("middle").src = picture.dataset.middle;
  for (const [index, point] of points.entries()) point.classList.toggle("chosen", index === chosen);
  for (const row of numberRows) {
    row.cells[1].textContent = points[chosen].dataset[row.dataset.name];
  }
  const plots = document.getElementById("plots");
  plots.replaceChildren();
  const flags = [];
  for (const [axis, slider] of sliders.entries()) {
    const value = valuesOf(slider)[placeOf(chosen, axis)];
    slider.value = placeOf(chosen, axis);
    slider.previousElementSibling.textContent = value;
    flags.push(`--${slider.name}=${value}`);
    if (counts[axis] === 1) continue;
    const row = plots.appendChild(document.createElement("div"));
    for (const score of scores) plot(row, score, axis, chosen);
  }
  document.getElementById("flags").textContent = flags.join(" ");
}

const showSliders = () =>
  show(sliders.reduce((point, slider, axis) => point + slider.valueAsNumber * strides[axis], 0));

for (const slider of sliders) slider.addEventListener("input", showSliders);
for (const [index, point] of points.entries()) {
  point.addEventListener("click", () => {
    show(index);
    document.getElementById("viewer").scrollIntoView({ block: "nearest" });
  });
}
showSliders();
