// Draws the report's charts from the numbers that chart.py puts in each section.
"use strict";

const LEFT = 64, RIGHT = 10, TOP = 8, EPSILON_HEIGHT = 48, GAP = 16, AXIS = 22;
const VAST = 1e300;  // an axis beyond this would overflow
const DAY = 86400;
const TIME_STEPS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200,
                    DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY];
const tip = document.getElementById("tip");

const colour = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name);
const iso = seconds => new Date(Math.round(seconds * 1000)).toISOString().replace("T", " ");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

function multiples(from, to, step) {
  const first = Math.ceil(from / step), length = clamp(Math.floor(to / step) - first + 1, 0, 50);
  return Array.from({ length }, (_, i) => (first + i) * step);
}

// Ticks are [position, label]. Labels carry as many digits as tell one tick from the next.
function numberTicks(from, to, step) {
  const size = Math.max(Math.abs(from), Math.abs(to));
  const digits = clamp(Math.floor(Math.log10(size)) - Math.floor(Math.log10(step)) + 1, 1, 17);
  const notation = size >= 1e15 || size < 1e-4 ? "scientific" : step >= 1e5 ? "compact" : "standard";
  const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits });
  return multiples(from, to, step).map(value => [value, format.format(value + 0)]);
}

function timeTicks(from, to, least) {
  const step = least < 1 ? roundStep(Math.max(least, 0.001)) : TIME_STEPS.find(step => step >= least);
  if (step) {
    const cut = step >= DAY ? [0, 10] : step >= 60 ? [5, 16] : step >= 1 ? [11, 19] : [11, 23];
    return multiples(from, to, step).map(time => [time, iso(time).slice(...cut)]);
  }
  const months = [1, 2, 3, 6].find(n => n * 30.5 * DAY >= least) ?? 12 * roundStep(Math.max(least / 365 / DAY, 1));
  const month = time => new Date(time * 1000).getUTCFullYear() * 12 + new Date(time * 1000).getUTCMonth();
  return multiples(month(from), month(to), months)
    .map(n => new Date(0).setUTCFullYear(0, n) / 1000)
    .filter(time => time >= from)
    .map(time => [time, iso(time).slice(0, months < 12 ? 7 : 4)]);
}

class Chart {
  constructor(section) {
    Object.assign(this, JSON.parse(section.querySelector("script").textContent));
    this.high = this.high.map((value, i) => value ?? this.low[i]);
    this.canvas = section.querySelector("canvas");
    this.reset = section.querySelector("header button");
    this.whole = [this.x[0], this.x.at(-1) > this.x[0] ? this.x.at(-1) : this.x[0] + 1];
    [this.from, this.to] = this.whole;
    this.listen(section);
  }

  listen(section) {
    const canvas = this.canvas, at = event => this.valueAt(event.offsetX);
    canvas.onpointerdown = event => {
      this.drag = [event.offsetX, event.offsetX];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = event => {
      if (this.drag) {
        this.drag[1] = event.offsetX;
        this.draw();
      }
      this.describe(at(event), event);
    };
    canvas.onpointerup = () => {
      const [a, b] = this.drag ?? [0, 0];
      this.drag = null;
      if (Math.abs(a - b) > 5) this.zoom(this.valueAt(Math.min(a, b)), this.valueAt(Math.max(a, b)));
      else this.draw();
    };
    canvas.onpointercancel = canvas.onpointerleave = () => { this.drag = null; tip.hidden = true; };
    canvas.ondblclick = this.reset.onclick = () => this.zoom(...this.whole);
    canvas.onkeydown = event => {
      const moves = { "+": [1, -1], "=": [1, -1], "-": [-2, 2], ArrowLeft: [-1, -1], ArrowRight: [1, 1] };
      const move = moves[event.key], quarter = (this.to - this.from) / 4;
      if (move) this.zoom(this.from + move[0] * quarter, this.to + move[1] * quarter);
    };
    section.querySelectorAll("li button").forEach((button, n) => {
      const [, onset, raised] = this.events[n], last = this.x.length - 1;
      button.onclick = () => this.zoom(this.x[Math.max(this.find(onset) - 100, 0)],
                                       this.x[Math.min(this.find(raised) + 100, last)]);
    });
  }

  // The last point at or before x.
  find(x) {
    let low = 0, high = this.x.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.x[middle] <= x) low = middle; else high = middle - 1;
    }
    return low;
  }

  valueAt(pixel) {
    const share = clamp((pixel - this.left) / (this.canvas.clientWidth - this.left - RIGHT), 0, 1);
    return this.from + share * (this.to - this.from);
  }

  zoom(from, to) {
    const [start, end] = this.whole;
    const span = clamp(to - from, Math.min(this.timed ? 0.001 : 2, end - start), end - start);
    this.from = clamp(from, start, end - span);
    this.to = this.from + span;
    this.reset.hidden = span >= end - start;
    this.draw();
  }

  describe(x, event) {
    let i = this.find(x);
    if (this.rows[i] === 1 && this.x[i + 1] - x < x - this.x[i]) i++;
    const range = (low, high) => low === high ? `${low}` : `${low} to ${high}`;
    tip.textContent = [
      this.timed ? iso(this.x[i]).replace(/(\.000)?Z/, " UTC") : `row ${this.x[i].toLocaleString("en")}`,
      this.low[i] === null ? "missing"
        : `${this.rows[i] > 1 ? this.rows[i].toLocaleString("en") + " values:" : "value"} ${range(this.low[i], this.high[i])}`,
      this.lower[i] === null ? "" : `expected ${range(this.lower[i], this.upper[i])}`,
      `ε ${(this.epsilon[i] ?? 0).toFixed(2)}`,
    ].filter(Boolean).join("\n");
    tip.hidden = false;
    tip.style.left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20) + "px";
    tip.style.top = Math.min(event.clientY + 14, innerHeight - tip.offsetHeight) + "px";
  }

  // The points in view, merged so that there is at most one for each column of pixels.
  columns(width) {
    const least = (a, b) => a === null || (b !== null && b < a) ? b : a;
    const most = (a, b) => a === null || (b !== null && b > a) ? b : a;
    const merges = Object.entries({ low: least, high: most, lower: least, upper: most, epsilon: most });
    const columns = [], stop = Math.min(this.find(this.to) + 1, this.x.length - 1);
    const start = this.from > this.x[0] ? this.find(this.from) : 0;
    for (let i = start; i <= stop; i++) {
      const pixel = Math.floor((this.x[i] - this.from) / (this.to - this.from) * width);
      if (columns.at(-1)?.pixel !== pixel) columns.push({ pixel, x: this.x[i] });
      const column = columns.at(-1);
      for (const [name, merge] of merges) column[name] = merge(column[name] ?? null, this[name][i]);
    }
    return columns;
  }

  // All the values, and as much of the band as does not flatten them: a young model's band is very wide.
  heights(columns) {
    const known = columns.filter(column => column.low !== null);
    if (!known.length) return [0, 1];
    const low = clamp(Math.min(...known.map(c => c.low)), -VAST, VAST);
    const high = clamp(Math.max(...known.map(c => c.high)), -VAST, VAST);
    const span = Math.max(high - low || Math.abs(high) || 1, Math.abs(high) / 1e13, 1 / VAST);
    const bottom = clamp(Math.min(...known.map(c => c.lower ?? low)), low - span / 6, low);
    const top = clamp(Math.max(...known.map(c => c.upper ?? high)), high, high + span / 6);
    return [bottom - span / 25, top + span / 25];
  }

  draw() {
    const { canvas } = this, width = canvas.clientWidth, height = canvas.clientHeight;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.lineJoin = pen.lineCap = "round";
    const columns = this.columns(width), [bottom, top] = this.heights(columns);
    const levels = numberTicks(bottom, top, roundStep((top - bottom) / 6));
    const left = this.left = Math.max(LEFT, ...levels.map(([, label]) => pen.measureText(label).width + 10));
    const right = width - RIGHT, floor = height - AXIS, split = floor - EPSILON_HEIGHT - GAP;
    const X = x => left + (x - this.from) / (this.to - this.from) * (right - left);
    const Y = y => clamp(split - (y - bottom) / (top - bottom) * (split - TOP), TOP, split);
    const E = epsilon => floor - epsilon * EPSILON_HEIGHT;
    const path = corners => { pen.beginPath(); corners.forEach(corner => pen.lineTo(...corner)); };
    const stroke = (name, corners) => { pen.strokeStyle = colour(name); path(corners); pen.stroke(); };
    const fill = (name, corners) => { pen.fillStyle = colour(name); path(corners); pen.fill(); };
    const shade = (a, b) => fill("incident", [[a, TOP], [b, TOP], [b, floor], [a, floor]]);

    pen.fillStyle = colour("faint");
    pen.textAlign = "right";
    for (const [y, label] of [...levels.map(([v, label]) => [Y(v), label]), [E(0), "0"], [E(1), "ε = 1"]]) {
      stroke("grid", [[left, y], [right, y]]);
      pen.fillText(label, left - 7, y + 4);
    }
    pen.textAlign = "center";
    const least = (this.to - this.from) * 95 / (right - left);
    const ticks = this.timed ? timeTicks(this.from, this.to, least)
                             : numberTicks(this.from, this.to, roundStep(Math.max(least, 1)));
    for (const [x, label] of ticks) {
      stroke("grid", [[X(x), TOP], [X(x), floor + 4]]);
      pen.fillText(label, Math.min(X(x), width - pen.measureText(label).width / 2), floor + 17);
    }

    pen.beginPath();
    pen.rect(left - 1, 0, right - left + 6, height);
    pen.clip();
    const banded = columns.filter(c => c.lower !== null && c.upper !== null);
    fill("band", [...banded.map(c => [X(c.x), Y(c.upper)]), ...banded.map(c => [X(c.x), Y(c.lower)]).reverse()]);
    for (const [start, end] of this.incidents) shade(X(start), Math.max(X(end), X(start) + 2));
    pen.strokeStyle = pen.fillStyle = colour("line");
    pen.beginPath();
    const missing = i => (columns[i]?.low ?? null) === null;
    columns.forEach((c, i) => {
      if (missing(i)) return;
      if (missing(i - 1)) pen.moveTo(X(c.x), Y(c.low));
      pen.lineTo(X(c.x), Y(c.low));
      pen.lineTo(X(c.x), Y(c.high));
      if (columns.length < width / 12 || (missing(i - 1) && missing(i + 1))) {
        pen.fillRect(X(c.x) - 1.5, Y(c.low) - 1.5, 3, 3);
      }
    });
    pen.stroke();
    const doubt = columns.map(c => [X(c.x), E(c.epsilon ?? 0)]);
    stroke("epsilon", doubt);
    pen.globalAlpha = 0.2;
    fill("epsilon", [[doubt[0][0], floor], ...doubt, [doubt.at(-1)[0], floor]]);
    pen.globalAlpha = 1;

    pen.lineWidth = 1.5;
    const warningsLast = [...this.events].sort(([a], [b]) => (a === "warning") - (b === "warning"));
    for (const [label, , raised, value] of warningsLast) {
      const x = X(raised);
      pen.setLineDash(label === "extended" ? [4, 4] : []);
      if (label === "extended") stroke(label, [[x, TOP], [x, floor]]);
      if (label === "outlier") {
        pen.strokeStyle = colour(label);
        pen.beginPath();
        pen.arc(x, Y(value), 4.5, 0, 2 * Math.PI);
        pen.stroke();
      } else fill(label, [[x - 4, 0], [x + 4, 0], [x, TOP]]);
    }
    if (this.drag) {
      pen.globalAlpha = 0.15;
      fill("line", [[this.drag[0], 0], [this.drag[1], 0], [this.drag[1], floor], [this.drag[0], floor]]);
    }
  }
}

// A chart is first drawn when it nears the window, so that a page of many opens at once.
const charts = new Map();
function show(section) {
  if (!charts.has(section)) charts.set(section, new Chart(section));
  charts.get(section).draw();
}
const sections = document.querySelectorAll("section");
const nearby = new IntersectionObserver(
  entries => entries.forEach(entry => entry.isIntersecting && show(entry.target)), { rootMargin: "1200px" });
sections.forEach(section => nearby.observe(section));
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => charts.forEach(chart => chart.draw());
onbeforeprint = () => sections.forEach(show);
