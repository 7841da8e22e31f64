// Keeps a double click on the consent page or an approval request's page from doing a second thing.
// Each page also works without this script: its styles ignore the pointer at first, and the server
// accepts a repeated answer.

/** How long the page ignores clicks after it comes back into view, in milliseconds. */
const AFTER_APPEARING = 600;
/** How long the page ignores clicks after an answer. This ends, because the answer may not arrive. */
const AFTER_ANSWERING = 3000;

let ignoresUntil = 0;

document.addEventListener("visibilitychange", (event) => {
  ignoresUntil = event.timeStamp + AFTER_APPEARING;
});

// A second submission would abort the redirect to an OAuth client, which may already be using its code.
document.addEventListener("submit", (event) => {
  ignoresUntil = event.timeStamp + AFTER_ANSWERING;
});

document.addEventListener("click", (event) => {
  const isOnControl = event.target instanceof Element && event.target.closest("a, button") !== null;
  if (isOnControl && (event.detail > 1 || event.timeStamp < ignoresUntil)) event.preventDefault();
});
