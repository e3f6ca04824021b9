// Stacks any table that overflows its frame, and adds filters and sorting to each `table.filterable`.
(() => {
  const collator = new Intl.Collator("en", { numeric: true });
  const createElement = (name, properties) => Object.assign(document.createElement(name), properties);
  const getText = (cell) => cell.textContent.replace(/\s+/g, " ").trim();
  const normaliseText = (text) => text.toLowerCase().replaceAll("−", "-");

  const getFilterValues = (cell) =>
    cell.dataset.filterValues ? JSON.parse(cell.dataset.filterValues) : [getText(cell)].filter(Boolean);

  // Returns the cell's `data-sort` or else its text, and the number that this starts with (NaN if there is none).
  function getSortKey(cell) {
    const text = normaliseText(cell.dataset.sort ?? getText(cell));
    return { text, number: parseFloat(text.replace(/^×|,(?=\d{3})/g, "").replace(/^(-?)inf$/, "$1Infinity")) };
  }

  // Numbers come before text, and empty cells last, in both directions (1 or -1).
  function compareSortKeys(first, second, direction) {
    const getRank = ({ text, number }) => (text === "" ? 2 : Number.isNaN(number) ? 1 : 0);
    return (
      getRank(first) - getRank(second) ||
      direction * (first.number - second.number || collator.compare(first.text, second.text))
    );
  }

  function addSorting(table, headers, rows) {
    headers.forEach((header, index) => {
      const button = createElement("button", { type: "button" });
      button.append(...header.childNodes);
      header.append(button);
      header.addEventListener("click", () => {
        const direction = header.ariaSort === "ascending" ? -1 : 1;
        headers.forEach((other) => other.removeAttribute("aria-sort"));
        header.ariaSort = direction === 1 ? "ascending" : "descending";
        const keys = new Map(rows.map((row) => [row, getSortKey(row.cells[index])]));
        table.tBodies[0].append(...rows.toSorted((a, b) => compareSortKeys(keys.get(a), keys.get(b), direction)));
      });
    });
  }

  function addFilters(table, headers, rows) {
    const controls = createElement("div", { className: "table-controls" });
    const input = createElement("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
    const rowCount = createElement("output");
    const selectsByIndex = new Map();
    headers.forEach((header, index) => {
      if (!header.hasAttribute("data-filter")) return;
      const select = createElement("select", { ariaLabel: getText(header) });
      const values = new Set(rows.flatMap((row) => getFilterValues(row.cells[index])));
      select.append(new Option(`${getText(header)}: all`, ""), ...[...values].map((value) => new Option(value, value)));
      selectsByIndex.set(index, select);
    });

    function applyFilters() {
      const terms = normaliseText(input.value).split(/\s+/);
      for (const row of rows) {
        const text = normaliseText([...row.cells].map(getText).join(" "));
        const isSelected = ([index, { value }]) => !value || getFilterValues(row.cells[index]).includes(value);
        row.hidden = !(terms.every((term) => text.includes(term)) && [...selectsByIndex].every(isSelected));
      }
      rowCount.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
    }

    controls.append(input, ...selectsByIndex.values(), rowCount);
    controls.addEventListener("input", applyFilters);
    (table.closest(".frame") ?? table).before(controls);
    applyFilters();
  }

  // A frame's font size is the width under which its table stacks: see style.css.
  function stackIfOverflowing(frame) {
    if (frame.scrollWidth > frame.clientWidth) frame.style.fontSize = `${frame.scrollWidth}px`;
  }

  document.addEventListener("DOMContentLoaded", () => {
    for (const table of document.querySelectorAll("table.filterable")) {
      const [headers, rows] = [[...table.tHead.rows[0].cells], [...table.tBodies[0].rows]];
      addFilters(table, headers, rows);
      addSorting(table, headers, rows);
    }
    // The change waits for the next animation frame, because resizing inside the observer's callback is an error.
    const observer = new ResizeObserver((entries) =>
      requestAnimationFrame(() => entries.forEach(({ target }) => stackIfOverflowing(target.closest(".frame")))),
    );
    document.querySelectorAll(".study .frame, .study .frame > table").forEach((node) => observer.observe(node));
  });
})();
