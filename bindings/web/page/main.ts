import "kandev-workflow/elements";

import { load } from "kandev-workflow";
import { html, render } from "lit";

import { isWide } from "./board.js";
import { Session } from "./session.js";
import styles from "./styles.css?inline";
import { page } from "./view.js";

await load();
const session: Session = new Session(() => render(html`<style>${styles}</style>${page(session)}`, document.body));
session.openExample(0);

const isTyping = ({ target }: Event): boolean => target instanceof HTMLTextAreaElement || (target instanceof HTMLInputElement && target.type === "text");

isWide.addEventListener("change", session.redraw);
addEventListener("dragover", (event) => { event.preventDefault(); });
addEventListener("drop", (event) => {
  event.preventDefault();
  void session.take([...(event.dataTransfer?.files ?? [])]);
});
addEventListener("paste", (event) => {
  const text = event.clipboardData?.getData("text");
  if (text && !isTyping(event) && !session.proposal) session.paste(text);
});
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["y", "z"].includes(key) || isTyping(event)) return;
  event.preventDefault();
  if (!session.proposal) session.go(key === "y" || event.shiftKey ? "redo" : "undo");
});
addEventListener("beforeunload", (event) => {
  if (session.hasAnythingToLose) event.preventDefault();
});
