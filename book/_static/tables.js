// Gives the pages' own tables the look of computed ones, which a phone shows a row at a time.
addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll("table.table")) {
    const names = [...table.querySelectorAll("thead th")].map(cell => cell.textContent.trim());
    table.className = names.length > 3 ? "computed wide" : "computed";
    for (const cell of table.querySelectorAll("td")) cell.dataset.column = names[cell.cellIndex];
  }
});
