// j and k move between cards. Any other key presses the control that names it, in the current card or outside all.
const cards = [...document.querySelectorAll("[data-card]")];
const steps = new Map([["j", 1], ["s", 1], ["k", -1]]);
let current = null;

function select(card) {
  current?.classList.remove("current");
  current = card;
  card?.classList.add("current");
}

function controlFor(key) {
  return [...document.querySelectorAll("[data-key]")].find(
    (control) => control.dataset.key === key && [null, current].includes(control.closest("[data-card]")),
  );
}

function whileEditing(event) {
  if (event.key === "Escape") {
    event.target.closest("details").open = false;
    current.focus();
  } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea")) return whileEditing(event);
  // A held key would decide on lessons that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const control = controlFor(event.key);
  if (steps.has(event.key)) {
    cards[cards.indexOf(current) + steps.get(event.key)]?.focus();
  } else if (control) {
    event.preventDefault();
    control.click();
    control.parentElement.querySelector("textarea")?.focus();
  }
});

for (const card of cards) card.addEventListener("focusin", () => select(card));

// A decision reloads the page. The place is kept, so that skipped cards stay skipped.
const place = cards[Math.min(Number(sessionStorage.getItem("card")), cards.length - 1)];
sessionStorage.removeItem("card");
document.addEventListener("submit", () => sessionStorage.setItem("card", Math.max(cards.indexOf(current), 0)));
select(place ?? null);
if (place !== cards[0]) place.focus();
