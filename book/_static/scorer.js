// Sphinx's own weights, with the chapters before the glossary and both before the API reference.
var Scorer = {
  objNameMatch: 11, objPartialMatch: 6, objPrio: {0: 15, 1: 5, 2: -5}, objPrioDefault: 0,
  title: 15, partialTitle: 7, term: 5, partialTerm: 2,
  score: ([page, , , , score]) =>
    page === "book/api" ? score / 4 : score + (page.startsWith("notebooks/") ? 1 : 0),
};

// Results are sorted from worst to best. Each page keeps only its best.
const everyResult = Search._performSearch;
Search._performSearch = (...query) =>
  everyResult(...query).filter(([page], k, all) => all.findLastIndex(r => r[0] === page) === k);

// A snippet quotes prose, not code, formulas or the labels of a figure.
const wholeText = Search.htmlToText;
Search.htmlToText = (html, anchor) => {
  const page = new DOMParser().parseFromString(html, "text/html");
  const hidden = ".cell_input, .highlight, .math, svg, summary, .bd-header-article, .onlyprint";
  for (const part of page.querySelectorAll(hidden)) part.remove();
  for (const cell of page.querySelectorAll("caption, th, td")) cell.append(" ");
  return wholeText(page.documentElement.outerHTML, anchor);
};
