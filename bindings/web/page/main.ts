import "kandev-workflow/elements";

import { load } from "kandev-workflow";
import { html, render } from "lit";

import { Session } from "./session.js";
import styles from "./styles.css?inline";
import { page } from "./view.js";

await load();
const session: Session = new Session(() => render(html`<style>${styles}</style>${page(session)}`, document.body));
session.openExample(0);

addEventListener("dragover", (event) => { event.preventDefault(); });
addEventListener("drop", (event) => {
  event.preventDefault();
  void session.openFile(event.dataTransfer?.files[0]);
});
addEventListener("paste", (event) => {
  const text = event.clipboardData?.getData("text");
  if (text && !(event.target instanceof HTMLTextAreaElement)) session.open("pasted.yml", text);
});
addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (isUndo && !(event.target instanceof HTMLTextAreaElement)) session.undo();
});
addEventListener("beforeunload", (event) => {
  if (session.hasUnsavedEdits) event.preventDefault();
});
