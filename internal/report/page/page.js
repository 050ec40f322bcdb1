// Charts, and the start of the page.

async function readData() {
  const data = JSON.parse(byId("data").textContent);
  if (typeof data !== "string") return data;
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// spotsAt returns the spot that is closest to a place and, if that is a point, the others that it covers.
// Of areas that overlap, the first is on top.
function spotsAt(numbers, x, y) {
  const [reach, covers, most] = [14, 3, 12];
  const near = [];
  for (let i = 0; i < numbers.length; i += 5) {
    const [left, top, width, height, row] = numbers.slice(i, i + 5);
    const distance = Math.hypot(Math.max(left - x, 0, x - left - width), Math.max(top - y, 0, y - top - height));
    if (distance < reach) near.push({ left, top, width, height, row, distance });
  }
  const [closest] = near.sort((a, b) => a.distance - b.distance);
  if (!closest || closest.row < 0) return [];
  if (closest.width > 0) return [closest];
  const isCovered = (spot) => spot.width === 0 && Math.hypot(spot.left - closest.left, spot.top - closest.top) < covers;
  return near.filter(isCovered).slice(0, most);
}

function watchChart(table, svg, numbers) {
  const tip = byId("tip");
  const ring = document.createElementNS(svg.namespaceURI, "rect");
  ring.classList.add("ring");
  const under = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return spotsAt(numbers, point.x, point.y);
  };
  const rowsOf = (spots) => [...new Set(spots.map((spot) => spot.row))];
  const leave = () => {
    tip.hidden = true;
    ring.remove();
    svg.classList.remove("pointing");
  };
  svg.addEventListener("mouseleave", leave);
  addEventListener("scroll", leave, { passive: true });
  svg.addEventListener("mousemove", (event) => {
    const spots = under(event);
    if (spots.length === 0) return leave();
    const { left, top, width, height } = spots[0];
    const pad = width === 0 ? 7 : 0;
    const box = { x: left - pad, y: top - pad, width: width + 2 * pad, height: height + 2 * pad, rx: pad };
    for (const [name, value] of Object.entries(box)) ring.setAttribute(name, value);
    svg.append(ring);
    svg.classList.add("pointing");
    const rows = rowsOf(spots);
    const others = tellApart(table, rows).slice(1, 6);
    tip.replaceChildren(describe(table, rows[0], false));
    tip.append(...others.map((name) => element("p", { className: "hint" }, "Also here: " + name)));
    tip.hidden = false;
    const beside = (at, size, room) => Math.max(0, at + 16 + size <= room ? at + 16 : at - 16 - size);
    const { clientWidth, clientHeight } = document.documentElement;
    const x = beside(event.clientX, tip.offsetWidth, clientWidth);
    tip.style.translate = `${x}px ${beside(event.clientY, tip.offsetHeight, clientHeight)}px`;
  });
  svg.addEventListener("click", (event) => {
    const rows = rowsOf(under(event));
    if (rows.length > 0) openDetails(table, rows);
  });
}

document.querySelectorAll("#findings .code").forEach(addCopyButton);
readData().then(({ tables, spots }) => {
  const views = (tables ?? []).map((table) => new TableView(table));
  const joining = views.find((view) => view.table.joins);
  for (const view of views) {
    if (view !== joining) new Filter(view, view === views.at(-1) ? joining : undefined);
  }
  if (tables) document.querySelectorAll("figure svg").forEach((svg, i) => watchChart(tables.at(-1), svg, spots[i]));
  document.body.classList.add("ready");
});
