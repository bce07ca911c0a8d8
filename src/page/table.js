// A table that sorts, filters, and shows its rows a page at a time.

/**
 * A column has a `name` and `value(row)`. With a `unit` of `format` it holds numbers, and
 * `show(row)` replaces the plain text of its cells.
 */
function dataTable(columns, rows, { filter = false, page = 50 } = {}) {
  const [body, more] = [el("tbody"), el("p.more")];
  const collator = new Intl.Collator("en", { numeric: true });
  let [sorted, words, shown, order] = [rows, [], page, {}];

  const kind = (column) => (column.unit ? "number" : "text");
  const cell = (column, row) => {
    const text = () => (column.unit ? format[column.unit](column.value(row)) : column.value(row));
    return el(`td.${kind(column)}`, column.show ? column.show(row) : text());
  };

  /** `name=value` matches a whole cell of that column, and another word any part of a text. */
  function matches(row, word) {
    const text = (column) => String(column.value(row) ?? "").toLowerCase();
    const named = columns.find((column) => word.startsWith(`${column.name.toLowerCase()}=`));
    if (named) return text(named) === word.slice(named.name.length + 1);
    return columns.some((column) => !column.unit && text(column).includes(word));
  }

  function draw() {
    const found = sorted.filter((row) => words.every((word) => matches(row, word)));
    const visible = found.slice(0, shown);
    fill(
      body,
      visible.map((row) =>
        el(
          "tr",
          columns.map((column) => cell(column, row)),
        ),
      ),
    );
    const onclick = () => {
      shown *= 4;
      draw();
    };
    const hasMore = visible.length < found.length;
    fill(
      more,
      (filter || hasMore) && `${format.count(visible.length)} of ${plural(found.length, "row")}`,
      hasMore && el("button", { onclick }, "Show more"),
    );
  }

  function sortBy(column, header) {
    order = { column, sign: order.column === column ? -order.sign : 1 };
    const compare = column.unit ? (a, b) => a - b : collator.compare;
    sorted = rows.toSorted((first, second) => {
      const [a, b] = [column.value(first), column.value(second)];
      // Empty cells go last in both directions.
      return a == null || b == null ? (a == null) - (b == null) : order.sign * compare(a, b);
    });
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    draw();
  }

  const headers = columns.map((column, index) => {
    const onclick = () => sortBy(column, headers[index]);
    return el(`th.${kind(column)}`, el("button", { onclick }, column.name));
  });
  const oninput = (event) => {
    words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    draw();
  };
  const placeholder = "Filter: any words, or column=value";
  draw();
  return el(
    "div",
    filter && el("input.filter", { type: "search", placeholder, "aria-label": "Filter", oninput }),
    el("div.scroll", el("table.data", el("thead", el("tr", headers)), body)),
    more,
  );
}
