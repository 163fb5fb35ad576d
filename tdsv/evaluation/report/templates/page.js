const names = new Intl.Collator(undefined, { numeric: true });

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (a, b) => {
    if (!("value" in a.dataset)) return sign * names.compare(a.textContent, b.textContent);
    const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y); // cells with no value go last either way
  };
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
}

// A menu of the first column's values takes the place of that column.
function addChooser(table) {
  const rows = [...table.tBodies[0].rows];
  const menu = document.createElement("select");
  for (const value of new Set(rows.map((row) => row.cells[0].textContent))) menu.add(new Option(value, value));
  menu.onchange = () => rows.forEach((row) => (row.hidden = row.cells[0].textContent !== menu.value));
  menu.onchange();
  const label = document.createElement("label");
  label.append(`${table.tHead.rows[0].cells[0].textContent} `, menu);
  table.parentElement.before(label);
  table.classList.add("chosen");
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
document.querySelectorAll("table[data-chooser]").forEach(addChooser);
