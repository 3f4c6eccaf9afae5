// Text from the hub only ever becomes text nodes, never markup.

const REFRESH_MILLISECONDS = 3000;
const TONES = {
  Ready: "good", Complete: "good", Current: "good",
  Cordoned: "busy", Draining: "busy", Moving: "busy", Removing: "busy", Rolling: "busy",
  Starting: "busy", Waiting: "busy",
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
const pairs = (map) => Object.entries(map ?? {}).map(([key, value]) => `${key}=${value}`).join(" ");
const faint = (text) => element("span", "faint", text);
const states = (words) =>
  element("span", "", ...words.flatMap((word) => [element("span", TONES[word] ?? "bad", word), " "]));

function bytes(number) {
  const power = Math.min(Math.floor(Math.log2(Math.max(number, 1)) / 10), 5);
  return count(Math.round((number / 1024 ** power) * 10) / 10) + ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power];
}

function bar({ capacity, allocatable, requested }, format) {
  if (!capacity && !allocatable) return faint("no report");
  const free = allocatable - requested;
  const reserved = Math.max(capacity - allocatable, 0);
  const parts = [
    ["reserved", reserved],
    [free < 0 ? "over" : "requested", Math.min(requested, allocatable)],
    ["free", Math.max(free, 0)],
  ];
  const drawn = element("div", "bar", ...parts.map(([kind, amount]) => {
    const part = element("i", kind);
    part.style.width = `${(100 * amount) / (reserved + allocatable)}%`;
    return part;
  }));
  drawn.title = `${format(reserved)} reserved, ${format(requested)} requested`;
  const left = free < 0 ? `${format(-free)} over` : `${format(free)} free`;
  return element("div", "", drawn, element("small", "", `${left} of ${format(allocatable)} allocatable`));
}

const conditions = (node) => (node.troubles.includes("NotReady") ? [] : ["Ready"]).concat(node.troubles);
const quota = (tenant) =>
  Object.entries(tenant.hard).map(([name, hard]) => `${name} ${tenant.used[name]} of ${hard}`).join(", ");

// Rows that need attention come first. `words` is what the filter searches.
const TABLES = {
  configs: {
    title: "Config rollouts",
    rows: 10,
    head: ["Name", "State", "Nodes updated", ""],
    isWell: (one) => one.state === "Complete",
    words: (one) => [one.state],
    cells: (one) => [states([one.state]), `${count(one.updated)} of ${count(one.nodes)}`, faint(one.message)],
  },
  workloads: {
    title: "Workloads",
    rows: 10,
    head: ["Name", "State", "Ready", "Tenant", "Each requests", ""],
    isWell: (one) => one.state === "Complete",
    words: (one) => [one.state, one.spec.tenant, one.pending ? "Pending" : ""],
    cells: (one) => [
      states([one.state]),
      `${count(one.ready)} of ${count(one.replicas)}`,
      one.spec.tenant,
      pairs(one.spec.requests),
      faint([one.pending ? `${count(one.pending)} pending:` : "", one.reason, one.message].join(" ")),
    ],
  },
  tenants: {
    title: "Tenants",
    rows: 10,
    head: ["Name", "Used of quota", "Source"],
    isWell: () => true,
    words: (one) => [one.source],
    cells: (one) => [quota(one) || faint("no quota"), one.source],
  },
  sources: {
    title: "Quota sources",
    rows: 10,
    head: ["Name", "State", ""],
    isWell: (one) => one.state === "Current",
    words: (one) => [one.state],
    cells: (one) => [states([one.state]), faint(one.failingSince && `since ${one.failingSince}: ${one.message}`)],
  },
  nodes: {
    title: "Nodes",
    rows: 100,
    head: ["Name", "Conditions", "CPU", "Memory", "Replicas", "Configs", "Labels"],
    isWell: (one) => one.troubles.length === 0,
    words: (one) => [...conditions(one), ...one.configs, pairs(one.labels)],
    cells: (one) => [
      states(conditions(one)), bar(one.cpu, count), bar(one.memory, bytes), count(one.replicas),
      one.configs.join(" "), faint(pairs(one.labels)),
    ],
  },
};

const filter = document.getElementById("filter");
const firstRows = new Map();
let fleet = null;

// A term must begin a word, so that "ready" does not find "NotReady"; in a name it may be anywhere.
function matching(id) {
  const terms = filter.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const { words, isWell } = TABLES[id];
  return fleet[id]
    .filter((one) => {
      const text = ` ${words(one).join(" ")} `.toLowerCase();
      return terms.every((term) => term.includes("=")
        ? text.includes(` ${term}${term.endsWith("=") ? "" : " "}`)
        : one.name.toLowerCase().includes(term) || text.replaceAll("=", " ").includes(` ${term}`));
    })
    .sort((left, right) => isWell(left) - isWell(right));
}

function pager(id, first, total) {
  const { rows } = TABLES[id];
  const button = (label, target) => {
    const made = element("button", "", label);
    made.id = `${id}-${label.toLowerCase()}`;
    made.disabled = target < 0 || target >= total;
    made.addEventListener("click", () => {
      firstRows.set(id, target);
      draw();
    });
    return made;
  };
  return element("nav", "", button("Previous", first - rows), button("Next", first + rows),
    faint(`${count(first + 1)} to ${count(Math.min(first + rows, total))}`));
}

function drawTable(id, items) {
  const { title, rows, head, cells } = TABLES[id];
  const all = fleet[id].length;
  const section = document.getElementById(id);
  section.hidden = id !== "nodes" && items.length === 0;
  const first = Math.min(firstRows.get(id) ?? 0, Math.max(Math.ceil(items.length / rows) - 1, 0) * rows);
  const row = (tag, contents) => element("tr", "", ...contents.map((one) => element(tag, "", one)));
  const body = items.slice(first, first + rows).map((one) => row("td", [one.name, ...cells(one)]));
  section.replaceChildren(
    element("h2", "", `${title} `, faint(items.length === all ? count(all) : `${count(items.length)} of ${count(all)}`)),
    items.length > 0
      ? element("table", "", element("thead", "", row("th", head)), element("tbody", "", ...body))
      : faint(all > 0 ? "No node matches the filter." : "None has joined. Run 'allot token create' here, then 'allot join' on a node."),
    items.length > rows ? pager(id, first, items.length) : "",
  );
}

function drawTotals(nodes) {
  const ready = nodes.filter((node) => !node.troubles.includes("NotReady"));
  const sum = (resource) => Object.fromEntries(["capacity", "allocatable", "requested"].map(
    (figure) => [figure, ready.reduce((total, node) => total + node[resource][figure], 0)]));
  const figure = (label, value) => element("div", "", element("dt", "", label), element("dd", "", value));
  document.getElementById("totals").replaceChildren(
    figure("Nodes ready", element("strong", "", `${count(ready.length)} of ${count(nodes.length)}`)),
    figure("Replicas on them", element("strong", "", count(ready.reduce((total, node) => total + node.replicas, 0)))),
    figure("Their CPU", bar(sum("cpu"), count)),
    figure("Their memory", bar(sum("memory"), bytes)),
  );
}

function draw() {
  if (!fleet) return;
  const focused = document.activeElement?.id;
  for (const id of Object.keys(TABLES)) {
    const items = matching(id);
    drawTable(id, items);
    if (id === "nodes") drawTotals(items);
  }
  document.getElementById(focused)?.focus({ preventScroll: true });
}

let lastText = "";
async function refresh() {
  const notice = document.getElementById("notice");
  try {
    if (!document.hidden || !fleet) {
      const reply = await fetch("fleet.json", { signal: AbortSignal.timeout(15000) });
      if (!reply.ok) throw new Error(reply.status === 503 ? "This hub does not lead" : "The hub is busy");
      const text = await reply.text();
      notice.hidden = true;
      if (text !== lastText) {
        fleet = JSON.parse((lastText = text));
        draw();
      }
    }
  } catch (error) {
    const cause = error.name === "Error" ? error.message : "The hub does not answer";
    notice.textContent = `${cause}.${fleet ? " What is shown may be out of date." : ""}`;
    notice.hidden = false;
  }
  setTimeout(refresh, REFRESH_MILLISECONDS);
}

filter.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
filter.addEventListener("input", () => {
  history.replaceState(null, "", `#${new URLSearchParams({ filter: filter.value })}`);
  firstRows.clear();
  draw();
});
refresh();
