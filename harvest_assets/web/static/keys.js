// j and k move between cards. Any other key presses the control that names it, in the selected card or outside all.
const cards = [...document.querySelectorAll("[data-card]")];
const steps = new Map([["j", 1], ["s", 1], ["k", -1]]);
const notice = document.querySelector(".notice");
const memory = `selected:${location.pathname}`;
let current = null;

// A decision reloads the page. The card is remembered by what it shows, with those after it in case it is gone.
function select(card) {
  current?.classList.remove("current");
  current = card;
  card.classList.add("current");
  const at = cards.indexOf(card);
  const order = [...cards.slice(at), ...cards.slice(0, at).reverse()];
  sessionStorage.setItem(memory, JSON.stringify(order.map(identity)));
}

// A lesson that moves from the audit to the rulebook has been dealt with, and the selection goes on to the next.
function identity(card) {
  return card.dataset.card + ("decided" in card.dataset ? ":decided" : "");
}

function reveal(card) {
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: card.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

function inView(card) {
  const { top, bottom } = card.querySelector("h1, h3").getBoundingClientRect();
  return top >= 0 && Math.min(bottom, top + 40) <= (notice?.getBoundingClientRect().top ?? innerHeight);
}

function press(key) {
  const controls = [...document.querySelectorAll(`[data-key="${CSS.escape(key)}"]`)];
  const control = controls.find((each) => [null, current].includes(each.closest("[data-card]")));
  if (!control) return false;
  if (current?.contains(control) && !inView(current)) {
    reveal(current); // Nothing is decided unseen: the key acts when it is pressed again.
  } else if (control.matches("input")) {
    control.focus();
  } else if (control.matches("summary")) {
    control.parentElement.open = true;
    control.nextElementSibling.focus();
  } else {
    control.click();
  }
  return true;
}

function whileEditing(event) {
  const editor = event.target.closest("details");
  if (event.key === "Escape") {
    editor.open = event.target.value !== event.target.defaultValue;
    current.focus({ preventScroll: true });
  } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    editor.querySelector(".save").click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea")) return whileEditing(event);
  // A held key would decide on lessons that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (steps.has(event.key) && current) reveal(cards[cards.indexOf(current) + steps.get(event.key)] ?? current);
  else if (press(event.key)) event.preventDefault();
});

// The second half of a double click may land on the next page, where another lesson has the same button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
document.addEventListener("submit", (event) => event.submitter?.setAttribute("aria-busy", "true"));

for (const form of document.querySelectorAll("[data-at-once]")) {
  form.addEventListener("change", () => form.requestSubmit());
  form.querySelector("button").hidden = true;
}

for (const card of cards) {
  for (const type of ["focusin", "pointerdown"]) card.addEventListener(type, () => select(card));
}
const returning = notice || performance.getEntriesByType("navigation")[0]?.type !== "navigate";
const remembered = (returning && JSON.parse(sessionStorage.getItem(memory))) || [];
const undone = notice?.matches(":not(.error):not(:has(form))") && notice.dataset.subject;
const shows = (card, key) => card.dataset.card === key || card.querySelector(`h3 [href="/lessons/${CSS.escape(key)}"]`);
const wanted =
  (undone ? cards.find((card) => shows(card, undone)) : null) ??
  remembered.map((key) => cards.find((card) => identity(card) === key)).find(Boolean);
if (cards.length) select(wanted ?? document.querySelector("[data-card]:target") ?? cards[0]);
if (wanted && notice) reveal(wanted);
