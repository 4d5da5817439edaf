// What is typed stays in this browser until the server has taken it, so that no error or restart can lose it.
(() => {
  const taken = document.querySelector(".notice:not(.error)")?.dataset.subject;
  if (taken && JSON.parse(localStorage.getItem(`draft:${taken}`))?.sent) localStorage.removeItem(`draft:${taken}`);

  for (const field of document.querySelectorAll("[data-draft]")) {
    const key = `draft:${field.dataset.draft}`;
    const editor = field.closest("details");
    const changed = () => field.value !== field.defaultValue;
    const keep = (sent) =>
      changed() ? localStorage.setItem(key, JSON.stringify({ text: field.value, sent })) : localStorage.removeItem(key);

    field.value = JSON.parse(localStorage.getItem(key))?.text ?? field.defaultValue;
    if (editor && changed()) editor.open = true;
    field.addEventListener("input", () => keep(false));
    // Reject and Pin send the form too, but the server takes no words from them.
    const takesWords = (button) => !/\/(reject|pin)$/.test(button?.getAttribute("formaction") ?? "");
    field.form.addEventListener("submit", (event) => changed() && keep(takesWords(event.submitter)));
    field.form.addEventListener("reset", () => {
      localStorage.removeItem(key);
      setTimeout(() => editor?.removeAttribute("open"));
    });
    // Promote takes the editor's words, so they may not be hidden.
    editor?.addEventListener("toggle", () => {
      if (changed()) editor.open = true;
    });
  }
})();
