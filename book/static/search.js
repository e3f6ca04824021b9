// Lists the results on the search page, and highlights the query on the page that a result opens.
// The index is a script, not a file to fetch, so that search also works in a book opened from the file system.
(() => {
  const MAX_RESULT_COUNT = 50;
  const SNIPPET_LENGTH = 260;
  const createElement = (name, properties) => Object.assign(document.createElement(name), properties);
  const countMatches = (patterns, text) => patterns.filter((pattern) => text.search(pattern) >= 0).length;
  const findBest = (items, getScore) => items.reduce((best, item) => (getScore(item) > getScore(best) ? item : best));
  const splitTerms = (query) => query.split(/[\s"“”]+/).filter(Boolean);

  // Returns a pattern for each term of `query`. A term matches the start of a word or number, so "91.2" finds 91.24
  // and not 191.2. A claim id matches whole, so "P1" does not find P10.
  function compilePatterns(query) {
    return splitTerms(query).map((term) => {
      const start = /^\d/.test(term) ? "(?<!\\d[.,]?)" : /^[a-z]/i.test(term) ? "(?<![a-z])" : "";
      const body = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/[-−]/g, "[-−]").replace(/['’]/g, "['’]");
      return new RegExp(start + body + (/^[a-z]+\d+$/i.test(term) ? "(?!\\d)" : ""), "gi");
    });
  }

  // Wraps each match in the text nodes under `root` in a <mark>, and returns the marks.
  function highlightMatches(root, patterns, isIncluded = () => true) {
    const pattern = new RegExp(`(${patterns.map(({ source }) => source).join("|")})`, "i");
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    for (const node of nodes.filter((node) => pattern.test(node.data) && isIncluded(node.parentElement))) {
      const parts = node.data.split(pattern);
      node.replaceWith(...parts.map((text, index) => (index % 2 ? createElement("mark", { textContent: text }) : text)));
    }
    return [...root.querySelectorAll("mark")];
  }

  // Returns 0 unless `entry` has every term. A claim named by its id ranks first, then headings, then other claims.
  function scoreEntry(entry, patterns, query) {
    if (countMatches(patterns, [entry.heading, ...entry.blocks].join(" ")) < patterns.length) return 0;
    const isNamedClaim = splitTerms(query).some((term) => entry.anchor.toLowerCase() === `claim-${term.toLowerCase()}`);
    const blockCount = entry.blocks.filter((block) => countMatches(patterns, block) === patterns.length).length;
    const headingScore = (20 * countMatches(patterns, entry.heading)) / patterns.length;
    const claimScore = blockCount && entry.anchor.startsWith("claim-") ? 10 : 0;
    return 1 + 100 * isNamedClaim + headingScore + claimScore + Math.min(blockCount, 9);
  }

  // Returns the whole words around the first match in the block that has the most terms.
  function getSnippet(blocks, patterns) {
    const block = findBest(blocks, (text) => countMatches(patterns, text));
    if (block.length <= SNIPPET_LENGTH) return block;
    const matchIndex = patterns.map((pattern) => block.search(pattern)).find((index) => index >= 0) ?? 0;
    const start = block.lastIndexOf(" ", matchIndex - SNIPPET_LENGTH / 3) + 1;
    const end = block.indexOf(" ", start + SNIPPET_LENGTH);
    return (start ? "… " : "") + (end < 0 ? block.slice(start) : `${block.slice(start, end)} …`);
  }

  function listResults(container, query) {
    const patterns = compilePatterns(query);
    const results = window.SEARCH_INDEX.map((entry) => ({ ...entry, score: scoreEntry(entry, patterns, query) }))
      .filter(({ score }) => score)
      .sort((first, second) => second.score - first.score);
    const list = createElement("ol");
    for (const { url, title, anchor, heading, blocks } of results.slice(0, MAX_RESULT_COUNT)) {
      const link = createElement("a", {
        href: `${url}?${new URLSearchParams({ find: query })}#${encodeURIComponent(anchor)}`,
        textContent: heading === title ? title : `${title} › ${heading}`,
      });
      const snippet = createElement("p", { textContent: getSnippet(blocks.length ? blocks : [""], patterns) });
      highlightMatches(snippet, patterns);
      list.appendChild(createElement("li")).append(link, snippet);
    }
    const limit = results.length > MAX_RESULT_COUNT ? ` The first ${MAX_RESULT_COUNT} are listed.` : "";
    const summary = `Sections that match “${query}”: ${results.length}.${limit}`;
    container.append(createElement("p", { textContent: summary, role: "status" }), list);
  }

  // Highlights `query` in the section that the URL names, opens the <details> around its matches, and shows the best.
  function highlightTarget(query) {
    const [section, patterns] = [document.querySelector(":target"), compilePatterns(query)];
    if (!section) return;
    const isIndexed = (element) =>
      element.closest("section[id], [id^=claim-]") === section && !element.closest("style, script, .math, .above-input");
    const marks = highlightMatches(section, patterns, isIndexed);
    if (!marks.length) return;
    for (const mark of marks) {
      for (let details; (details = mark.closest("details:not([open])")); ) details.open = true;
    }
    const getBlock = (mark) => mark.closest("tr") ?? mark.closest("p, li, pre, figcaption") ?? mark.parentElement;
    const bestMark = findBest(marks, (mark) => countMatches(patterns, getBlock(mark).innerText));
    const isNearStart = bestMark.getBoundingClientRect().top - section.getBoundingClientRect().top < innerHeight / 2;
    (isNearStart ? section : bestMark).scrollIntoView({ block: isNearStart ? "start" : "center", behavior: "instant" });
  }

  window.addEventListener("load", async () => {
    const parameters = new URLSearchParams(location.search);
    const container = document.getElementById("search-results");
    const query = parameters.get(container ? "q" : "find") ?? "";
    if (!splitTerms(query).length) return;
    if (container) {
      document.querySelectorAll("input[name=q]").forEach((input) => (input.value = query));
      listResults(container, query);
    } else {
      await window.MathJax?.startup?.promise; // typesetting moves the text
      requestAnimationFrame(() => highlightTarget(query));
    }
  });
})();
