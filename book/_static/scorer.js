// Sphinx's own weights, with the chapters before the glossary and both before the API reference.
var Scorer = {
  objNameMatch: 11, objPartialMatch: 6, objPrio: {0: 15, 1: 5, 2: -5}, objPrioDefault: 0,
  title: 15, partialTitle: 7, term: 5, partialTerm: 2,
  score: ([page, , , , score]) =>
    page === "book/api" ? score / 4 : score + (page.startsWith("notebooks/") ? 1 : 0),
};
