// Polls /status and draws it. Whatever comes from the proxy enters the page as a text node, never as markup.

/**
 * @typedef {{requests: number, hits: number, misses: number, errors: number}} Traffic
 * @typedef {{listener: string, prefix: string, pool: string}} RouteName
 * @typedef {RouteName & Traffic} Route
 * @typedef {RouteName & {key?: string, server?: string, reads_per_second: number, writes_per_second: number}} HotKey
 * @typedef {{pool: string, address: string, name: string, up: boolean, share: number, requests: number,
 *   seconds: number, queued: number, connections: number, journal_keys: number}} Server
 * @typedef {{version: string, ready: boolean, uptime_seconds: number, workers: number, clients: number,
 *   reloads: {last_ok: boolean}, memory: {resident: number, limit: number}, show_keys: boolean,
 *   totals: Traffic & {latency_bounds: number[], latency_buckets: number[]},
 *   routes: Route[], servers: Server[], hot_keys: HotKey[]}} Status
 * @typedef {{time: number, hitRate: number, requests: number, errors: number, p50: number, p99: number}} Point
 * @typedef {{field: keyof Point, label: string, colour: string}} Series
 * @typedef {(value: number) => string} Format
 */

const POLL_MILLISECONDS = 1000;
const SHORTEST_SPAN = 30;
const LONGEST_SPAN = 300;
const MOST_SERVERS = 100;
const MOST_ROWS = 10;

/** @type {Point[]} */
let points = [];

/** @param {Format} format @returns {Format} */
const orDash = (format) => (value) => (Number.isFinite(value) ? format(value) : "–");
const count = orDash(new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format);
const percent = orDash((ratio) => `${Number((100 * ratio).toFixed(1))}%`);
const mebibytes = orDash((bytes) => `${Math.round(bytes / 2 ** 20).toLocaleString("en")} MiB`);
const duration = orDash((seconds) => {
  if (seconds === 0) return "0";
  if (seconds >= 1) return `${count(seconds)} s`;
  return seconds >= 0.9995e-3 ? `${count(seconds * 1e3)} ms` : `${count(seconds * 1e6)} µs`;
});

/** @param {number} seconds */
function age(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {string} text */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/** A total falls when a reload removes a route. @param {number} now @param {number} before */
const growth = (now, before) => (now >= before ? now - before : NaN);

/** @param {Traffic} now @param {Traffic} before @param {number} seconds */
function rates(now, before, seconds) {
  const hits = growth(now.hits, before.hits);
  return {
    requests: growth(now.requests, before.requests) / seconds,
    errors: growth(now.errors, before.errors) / seconds,
    hitRate: hits / (hits + growth(now.misses, before.misses)),
  };
}

/** Interpolates within a bucket, as Prometheus does. @param {Status} now @param {Status} before @param {number} share */
function quantile(now, before, share) {
  const bounds = now.totals.latency_bounds;
  const counts = now.totals.latency_buckets.map((total, i) => growth(total, before.totals.latency_buckets[i]));
  let rank = share * counts.reduce((sum, each) => sum + each);
  if (!(rank > 0)) return NaN;
  for (const [i, upper] of bounds.entries()) {
    const lower = bounds[i - 1] ?? 0;
    if (rank <= counts[i]) return lower + ((upper - lower) * rank) / counts[i];
    rank -= counts[i];
  }
  return bounds[bounds.length - 1];
}

/** The first round number at or above `value`. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** @param {string} id @param {Series[]} series @param {Format} format @param {number} leastTop */
function drawChart(id, series, format, leastTop) {
  const latest = points[points.length - 1];
  part(`#${id} p`).replaceChildren(...series.map(({ field, label, colour }) =>
    element("span", colour, format(latest[field]), element("small", "", label))));

  const svg = part(`#${id} svg`);
  const [left, right, high, low] = [46, svg.clientWidth - 2, 8, svg.clientHeight - 20];
  const span = Math.max(SHORTEST_SPAN, latest.time - points[0].time);
  const top = roundUp(Math.max(leastTop, ...series.flatMap(({ field }) => points.map((point) => point[field] || 0))));
  const x = (/** @type {Point} */ point) => right - ((right - left) * (latest.time - point.time)) / span;
  const y = (/** @type {number} */ value) => low - ((low - high) * value) / top;

  svg.replaceChildren(
    shape("text", { x: left, y: low + 16 }, `${age(span)} ago`),
    shape("text", { x: right, y: low + 16, "text-anchor": "end" }, "now"),
    ...[0, top / 2, top].flatMap((value) => [
      shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]));
  for (const { field, colour } of series) {
    // A moment with no value, such as a hit rate with no reads, is a gap in the line.
    /** @type {Point[][]} */
    const runs = [[]];
    for (const point of points) {
      if (Number.isFinite(point[field])) runs[runs.length - 1].push(point);
      else runs.push([]);
    }
    for (const run of runs.filter((each) => each.length > 0)) {
      const path = `M${run.map((point) => `${x(point)},${y(point[field])}`).join("L")}`;
      svg.append(shape("path", { class: `area ${colour}`, d: `${path}V${low}H${x(run[0])}Z` }),
        shape("path", { class: `line ${colour}`, d: `${path}h0` }));
    }
  }
}

/**
 * @template Row
 * @param {string} id @param {Row[]} rows @param {number} most
 * @param {[heading: string, className: string, cell: (row: Row) => Node | string][]} columns
 */
function drawTable(id, rows, most, columns, note = "") {
  part(`#${id} table`).replaceChildren(
    element("tr", "", ...columns.map(([heading, className]) => element("th", className.replace("code", ""), heading))),
    ...rows.slice(0, most).map((row) => element("tr", "", ...columns.map(([, className, cell]) => {
      const made = element("td", className, cell(row));
      return Object.assign(made, { title: made.textContent });
    }))));
  part(`#${id} .note`).textContent = note || (rows.length > most ? `${rows.length - most} more are in /status.` : "");
}

/**
 * Each row with its earlier self, or with itself if it is new.
 * @template Row
 * @param {Row[]} rows @param {Row[]} earlier @param {(row: Row) => string} identity @returns {[Row, Row][]}
 */
function paired(rows, earlier, identity) {
  const known = new Map(earlier.map((row) => [identity(row), row]));
  return rows.map((row) => [row, known.get(identity(row)) ?? row]);
}

/** @param {Server} server */
function healthBadge(server) {
  if (!server.up) return element("span", "badge bad", "down");
  return server.journal_keys > 0 ? element("span", "badge warn", "replaying") : element("span", "badge good", "up");
}

/** @param {number} share */
function shareBar(share) {
  const filled = element("span", "");
  filled.style.width = percent(share);
  return element("span", "", element("span", "bar", filled), percent(share));
}

/** @param {Status} now @param {Status} before @param {number} seconds */
function drawTables(now, before, seconds) {
  const servers = paired(now.servers, before.servers, (row) => `${row.pool}\n${row.address}`).map(([row, old]) => {
    const requests = growth(row.requests, old.requests);
    return { ...row, rate: requests / seconds, mean: growth(row.seconds, old.seconds) / requests };
  });
  drawTable("servers", servers.sort((a, b) => Number(a.up) - Number(b.up)), MOST_SERVERS, [
    ["Pool", "", (row) => row.pool],
    ["Server", "code", (row) => row.address],
    ["Name", "faint", (row) => row.name],
    ["Health", "", healthBadge],
    ["Share of the ring", "", (row) => shareBar(row.share)],
    ["Requests/s", "number", (row) => count(row.rate)],
    ["Mean latency", "number", (row) => duration(row.mean)],
    ["Queued", "number", (row) => count(row.queued)],
    ["Connections", "number", (row) => count(row.connections)],
    ["Journal", "number", (row) => count(row.journal_keys)],
  ]);

  const routes = paired(now.routes, before.routes, (row) => `${row.listener}\n${row.prefix}`)
    .map(([row, old]) => ({ ...row, ...rates(row, old, seconds) }));
  drawTable("routes", routes.sort((a, b) => (b.requests || 0) - (a.requests || 0)), MOST_ROWS, [
    ["Listener", "", (row) => row.listener],
    ["Keys", "code", (row) => `${row.prefix}*`],
    ["Pool", "", (row) => row.pool],
    ["Requests/s", "number", (row) => count(row.requests)],
    ["Hit rate", "number", (row) => percent(row.hitRate)],
    ["Errors/s", "number", (row) => count(row.errors)],
  ]);

  const hint = now.show_keys ? "" : "Names are hidden. Set admin.show_keys to see them.";
  drawTable("keys", now.hot_keys.slice(0, MOST_ROWS), MOST_ROWS, [
    ["Key", "code", (row) => row.key ?? element("span", "faint", `${row.prefix}…`)],
    ["Server", "code", (row) => row.server ?? ""],
    ["Reads/s", "number", (row) => count(row.reads_per_second)],
    ["Writes/s", "number", (row) => count(row.writes_per_second)],
  ], now.hot_keys.length > 0 ? hint : "No key stands out.");
}

/** @param {string} text @param {string} colour */
function showState(text, colour) {
  Object.assign(part("#state"), { textContent: text, className: `badge ${colour}` });
  part("main").classList.toggle("stale", colour === "bad");
}

/** @param {Status} now @param {Status} before */
function draw(now, before) {
  if (now.ready) showState("ready", "good");
  else showState("not ready", "warn");
  part("#reload").hidden = now.reloads.last_ok;
  part("#facts").textContent = [
    `version ${now.version}`, `up ${age(now.uptime_seconds)}`, `workers ${now.workers}`, `clients ${now.clients}`,
    `memory ${mebibytes(now.memory.resident)} of ${mebibytes(now.memory.limit)}`,
  ].join(" · ");

  const time = now.uptime_seconds;
  const seconds = time - before.uptime_seconds;
  points = points.filter((point) => point.time < time && point.time >= time - LONGEST_SPAN);
  points.push({
    time, ...rates(now.totals, before.totals, seconds), p50: quantile(now, before, 0.5), p99: quantile(now, before, 0.99),
  });
  drawChart("hit-rate", [{ field: "hitRate", label: "of keys read", colour: "good" }], percent, 1);
  drawChart("traffic", [
    { field: "requests", label: "requests/s", colour: "blue" },
    { field: "errors", label: "errors/s", colour: "bad" },
  ], count, 10);
  drawChart("latency", [
    { field: "p50", label: "median", colour: "blue" },
    { field: "p99", label: "p99", colour: "violet" },
  ], duration, 1e-4);
  drawTables(now, before, seconds);
}

/** @param {Status | undefined} before */
async function poll(before) {
  /** @type {Status | undefined} */
  const now = await fetch("status", { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => undefined);
  setTimeout(() => poll(now ?? before), POLL_MILLISECONDS);
  if (!now) showState("unreachable", "bad");
  else draw(now, before && before.uptime_seconds < now.uptime_seconds ? before : now);
}

poll(undefined);
