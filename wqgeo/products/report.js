// The report's map and charts. Users' text only ever goes in through textContent.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const BLUE = "#0072b2", VERMILION = "#d55e00", INK = "#222", GREY = "#666";
const MOST_CURVES = 12, MOST_LABELS = 16;
const MARKERS = {
  alert: { radius: 10, color: INK, weight: 2, fillColor: VERMILION },
  clear: { radius: 6, color: "#fff", weight: 1, fillColor: BLUE },
  no_data: { radius: 5, color: GREY, weight: 2, fillColor: "#fff" },
};
const SIDES = [[0, -1], [1, 0], [-1, 0], [0, 1], [0.7, -1], [-0.7, -1], [0.7, 1], [-0.7, 1]];
const URGENCY = { alert: 0, clear: 1, no_data: 2 };

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS(tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function roundTicks(low, high) {
  const size = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = size * [1, 2, 5, 10].find((factor) => (high - low) / (size * factor) <= 6);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) ticks.push(+(count * step).toPrecision(8));
  return ticks;
}

function drawChart(parent, series, index) {
  const past = series.past[index], band = series.band ? series.band[index] : [[], [], []];
  const limits = (series.limits ?? []).filter((limit) => limit.at[index]).map((limit) => limit.value);
  const values = [...past, ...band.flat()].filter((value) => value !== null);
  if (!values.length) return add(parent, "p", { class: "quiet" }, "No recent values.");
  const [left, right, top, bottom] = [46, 412, data.rain ? 46 : 8, 206];
  const least = Math.min(...values, ...limits), most = Math.max(...values, ...limits);
  const margin = 0.06 * (most - least) || 0.5, low = least - margin, high = most + margin;
  const x = (step) => left + ((right - left) * step) / (data.times.length - 1);
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const chart = add(parent, "svg", { class: "chart", viewBox: "0 0 420 228", role: "img", "aria-label": series.label });
  const rule = (x1, y1, x2, y2, style) => add(chart, "line", { x1, y1, x2, y2, ...style });
  const label = (text, x, y, anchor, fill = GREY) => add(chart, "text", { x, y, "text-anchor": anchor, fill }, text);
  const trace = (line, first) =>
    line.map((value, step) => (value === null ? "" : `${step && line[step - 1] !== null ? "L" : "M"}${x(first + step)},${y(value)}h0`)).join("");

  for (const tick of roundTicks(low, high)) {
    rule(left, y(tick), right, y(tick), { stroke: "#e8e8e8" });
    label(tick, left - 5, y(tick) + 4, "end");
  }
  const days = data.days.length > 1 ? data.days : data.times.map((_, step) => step);
  for (const step of days.filter((_, order) => order % Math.ceil(days.length / 5) === 0)) {
    rule(x(step), bottom, x(step), bottom + 4, { stroke: GREY });
    label(days === data.days ? data.times[step].slice(0, 6) : data.times[step].slice(7), Math.min(x(step), right - 14), bottom + 17, "middle");
  }
  rule(left, bottom, right, bottom, { stroke: GREY });
  const rain = data.rain ? data.rain[index] : [], wettest = Math.max(0, ...rain);
  rain.forEach((depth, step) => {
    const width = Math.max(1, x(1) - x(0) - 0.5), height = (32 * depth) / Math.max(wettest, 5);
    if (depth) add(chart, "rect", { class: "rain", x: x(step) - width / 2, y: 4, width, height, fill: "#02818a" });
  });
  if (rain.some((depth) => depth !== null)) label(wettest ? `max ${wettest} mm` : "no rain", right, 14, "end", "#02707a");
  if (band[1].length && band[1][0] !== null) {
    const edge = (line) => line.map((value, step) => `${x(data.past + step)},${y(value)}`);
    const points = [...edge(band[0]), ...edge(band[2]).reverse()].join(" ");
    add(chart, "polygon", { class: "band", points, fill: BLUE, stroke: BLUE, "stroke-width": band[1].length > 1 ? 0 : 6, opacity: 0.22 });
    add(chart, "path", { d: trace(band[1], data.past), stroke: BLUE, "stroke-width": 2.2, "stroke-linecap": "round", fill: "none" });
    rule(x(data.past - 0.5), top, x(data.past - 0.5), bottom, { stroke: "#aaa" });
  }
  for (const limit of limits) rule(left, y(limit), right, y(limit), { class: "limit", stroke: VERMILION, "stroke-dasharray": "6 4", "stroke-width": 1.5 });
  add(chart, "path", { class: "past", d: trace(past, 0), stroke: INK, "stroke-width": 1.6, "stroke-linecap": "round", fill: "none" });
  data.times.forEach((time, step) => {
    const [lower, median, upper] = band.map((line) => line[step - data.past]), width = x(1) - x(0);
    const value = step < data.past ? past[step] : median;
    if (value === null) return;
    const strip = add(chart, "rect", { x: x(step) - width / 2, y: 0, width, height: bottom, fill: "transparent" });
    add(strip, "title", {}, `${time}: ${value} ${series.unit}` + (step < data.past ? "" : ` (${lower} to ${upper})`));
  });
}

function drawFigure(parent, series, index, named = false) {
  const figure = add(parent, "figure"), caption = add(figure, "figcaption"), station = data.stations[index];
  if (named) add(caption, "strong", {}, `${station.name} `);
  if (named && station.status !== "clear") addBadge(caption, station.status);
  add(caption, "div", { class: "quiet" }, series.label + (series.unit ? ` (${series.unit})` : ""));
  drawChart(figure, series, index);
}

const addBadge = (parent, status) => add(parent, "span", { class: `badge ${status}` }, status.replace("_", " "));
const hasValues = (series, index) => series.past[index].some((value) => value !== null);
const placed = data.stations.filter((station) => station.lon !== null);
const place = (station) => [station.lat, station.lon];
let highlight = () => {};

function choose(index) {
  const station = data.stations[index], panel = byId("chosen");
  byId("choice").value = index;
  panel.replaceChildren();
  const line = add(panel, "p");
  addBadge(line, station.status);
  add(line, "span", { class: "quiet" }, ` ${station.station}` + (station.class ? ` · class ${station.class}` : ""));
  const measured = data.series.filter((series) => hasValues(series, index));
  for (const series of measured) drawFigure(panel, series, index);
  if (!measured.length) add(panel, "p", { class: "quiet" }, "No recent values.");
  highlight(station);
}

// Without a background map, lines of latitude and longitude say where one is.
function drawGraticule(map, layer) {
  const box = map.getBounds(), [south, west, north, east] = [box.getSouth(), box.getWest(), box.getNorth(), box.getEast()];
  const draw = (ends, text, at, iconAnchor) => {
    L.polyline(ends, { color: "#000", opacity: 0.08, weight: 1, interactive: false }).addTo(layer);
    L.marker(at, { icon: L.divIcon({ html: text, className: "degrees", iconAnchor }), interactive: false, keyboard: false }).addTo(layer);
  };
  layer.clearLayers();
  // None in the corners, where they would run into each other and the controls.
  const inner = (low, high, reach) => roundTicks(low, high).filter((tick) => Math.abs((tick - low) / (high - low) - 0.5) < reach);
  for (const lat of inner(south, north, 0.42)) draw([[lat, west], [lat, east]], `${Math.abs(lat)}°${lat < 0 ? "S" : "N"}`, [lat, east], [48, 16]);
  for (const lon of inner(west, east, 0.36)) draw([[south, lon], [north, lon]], `${Math.abs(lon)}°${lon < 0 ? "W" : "E"}`, [north, lon], [-3, 0]);
}

// Each label takes the first free side of its marker, and the first markers have first claim.
// One with no room shows on hovering, or after zooming in.
function placeLabels(map, markers, labelled) {
  const around = (centre, half) => L.bounds(centre.subtract(half), centre.add(half));
  const pointOf = (marker) => map.latLngToContainerPoint(marker.getLatLng()), frame = L.bounds([0, 0], map.getSize());
  const taken = markers.map((marker) => around(pointOf(marker), [marker.getRadius() - 2, marker.getRadius() - 2]));
  for (const marker of labelled) {
    const tooltip = marker.getTooltip(), label = tooltip.getElement(), half = L.point(label.offsetWidth, label.offsetHeight).divideBy(2);
    const offsets = SIDES.map((side) => L.point(side).scaleBy(half.add([marker.getRadius() + 4, marker.getRadius() + 4])));
    const boxAt = (offset) => around(pointOf(marker).add(offset), half);
    const free = offsets.find((offset) => frame.contains(boxAt(offset)) && !taken.some((other) => other.overlaps(boxAt(offset))));
    Object.assign(tooltip.options, { direction: "center", offset: free ?? offsets[0] });
    tooltip.setLatLng(marker.getLatLng());
    label.style.visibility = free ? "" : "hidden";
    if (free) taken.push(boxAt(free));
  }
}

function drawMap() {
  const map = L.map("map", { zoomSnap: 0.25, scrollWheelZoom: false, maxZoom: 17 });
  map.attributionControl.setPrefix("Leaflet");
  map.once("focus", () => map.scrollWheelZoom.enable()); // so that the page can be scrolled past it
  L.control.scale({ imperial: false }).addTo(map);
  const toggle = (id, layer) => {
    const apply = () => (byId(id).checked ? layer.addTo(map) : layer.remove());
    byId(id).addEventListener("change", apply);
    apply();
  };
  const outlines = new Map(
    Object.entries(data.catchments).map(([station, { shape, circle }]) => {
      const style = { color: "#5b7f97", weight: 1, fillOpacity: 0.03, dashArray: circle ? "2 4" : null };
      return [station, L.geoJSON(shape, { style, interactive: false })];
    }),
  );
  const catchments = L.featureGroup([...outlines.values()]);
  const extent = L.latLngBounds(placed.map(place)).extend(catchments.getBounds());
  const fit = () => map.invalidateSize({ animate: false }).fitBounds(extent, { padding: [50, 30], maxZoom: 12, animate: false });
  const graticule = L.layerGroup().addTo(map);
  map.on("moveend", () => drawGraticule(map, graticule));
  fit();
  matchMedia("print").addEventListener("change", fit);

  if (outlines.size) toggle("show-catchments", catchments);
  const attribution = "© OpenStreetMap contributors";
  toggle("show-tiles", L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", { attribution, opacity: 0.7 }));
  if (data.frames) {
    map.createPane("rain").style.zIndex = 300;
    const rain = L.imageOverlay(data.frames.pictures[0], data.frames.box, { opacity: 0.65, pane: "rain" });
    const show = () => {
      rain.setUrl(data.frames.pictures[byId("rain-time").value]);
      byId("rain-end").textContent = data.frames.ends[byId("rain-time").value];
    };
    byId("rain-time").addEventListener("input", show);
    show();
    toggle("show-rain", rain);
  }
  const byName = new Map(placed.map((station) => [station.station, station]));
  for (const ends of data.links.filter((ends) => ends.every((end) => byName.has(end))))
    L.polyline(ends.map((end) => place(byName.get(end))), { color: BLUE, weight: 1.5, opacity: 0.6, interactive: false }).addTo(map);

  const markers = [], labelled = [], tidy = () => placeLabels(map, markers, labelled);
  const size = placed.length > 200 ? 0.6 : 1, alerts = placed.filter((station) => station.status === "alert").length;
  for (const station of [...placed].sort((first, second) => URGENCY[second.status] - URGENCY[first.status])) {
    const style = MARKERS[station.status], name = document.createElement("span");
    const permanent = placed.length <= MOST_LABELS || (station.status === "alert" && alerts <= MOST_LABELS / 2);
    name.textContent = station.name;
    const marker = L.circleMarker(place(station), { ...style, radius: size * style.radius, fillOpacity: 1 })
      .bindTooltip(name, { permanent, direction: "top", offset: [0, 2 - size * style.radius], className: "name" })
      .on("click", () => choose(data.stations.indexOf(station)))
      .addTo(map);
    markers.push(marker);
    if (permanent) labelled.unshift(marker.on("mouseover", () => (name.parentNode.style.visibility = "")).on("mouseout", tidy));
  }
  map.on("moveend", tidy);
  tidy();
  const ring = L.circleMarker([0, 0], { radius: 15, color: INK, weight: 1.5, fill: false, interactive: false });
  highlight = (station) => {
    for (const [name, outline] of outlines) outline.setStyle({ weight: name === station.station ? 2.5 : 1 });
    if (station.lon === null) return ring.remove();
    ring.setLatLng(place(station)).addTo(map);
    map.panInside(place(station), { padding: [20, 20] });
  };
  return map;
}

const map = placed.length ? drawMap() : null;
const rank = (index) => URGENCY[data.stations[index].status] - data.stations[index].chance / 2;
const ranked = [...data.stations.keys()].sort((first, second) => rank(first) - rank(second));
for (const index of ranked) add(byId("choice"), "option", { value: index }, data.stations[index].name);
byId("choice").addEventListener("change", (event) => choose(+event.target.value));
document.addEventListener("click", ({ target }) => target.dataset?.station && choose(+target.dataset.station));
choose(ranked[0]);
if (byId("curves")) {
  const curves = ranked.flatMap((index) => data.series.filter((series) => hasValues(series, index)).map((series) => [series, index]));
  for (const [series, index] of curves.slice(0, MOST_CURVES)) drawFigure(byId("curves"), series, index, true);
  byId("undrawn").hidden = curves.length <= MOST_CURVES;
}
