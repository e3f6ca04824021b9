// Opens the <details> that hide a link's target, and closes the phone's drawer when one of its links is chosen.
(() => {
  function revealTarget() {
    const target = document.querySelector(":target");
    if (!target?.closest("details:not([open])")) return;
    for (let details; (details = target.closest("details:not([open])")); ) details.open = true;
    target.scrollIntoView();
  }

  window.addEventListener("hashchange", revealTarget);
  window.addEventListener("load", revealTarget);
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[href]");
    link?.closest("dialog")?.close();
    if (link?.hash && link.href === location.href) revealTarget(); // no hashchange event follows
  });
})();
