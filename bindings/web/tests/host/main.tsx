// A step form in React 19, on the built package. Tests drive it through `mount`, and read `saved` and `asked`.
import "kandev-workflow/elements";

import * as kandev from "kandev-workflow";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

import capabilities from "../../../../examples/capabilities.json";

const example = { capabilities, profiles: ["Codex", "Claude"].map((name) => ({ id: `p-${name}`, name, agent_name: name })) };
const log = { saved: [], asked: [] };

function StepForm({ editor, step }) {
  const [canSave, setCanSave] = useState(true);
  const [model, setModel] = useState("opus");
  const changed = ({ detail }) => {
    log.saved.push(detail.step);
    setCanSave(detail.canSave);
  };
  const { fields } = kandev.call("selector", { capabilities: capabilities["claude-acp"], values: { model } });
  return (
    <>
      <h1>Step</h1>
      <kandev-rule-editor editor={editor} step={step} onstepchange={changed} onoptionsneeded={({ detail }) => log.asked.push(detail)}>
        <label>WIP limit <input type="number" style={{ height: 44, width: 80 }} /></label>
      </kandev-rule-editor>
      <button disabled={!canSave} style={{ height: 44, width: 80 }}>Save</button>
      <section aria-label="Chat">
        <kandev-model-selector fields={fields} onfieldchange={({ detail }) => detail.value !== "haiku" && setModel(detail.value)} />
      </section>
    </>
  );
}

await kandev.load();
const root = createRoot(document.querySelector("main"));
Object.assign(globalThis, kandev, log, {
  example,
  mount({ steps, step, context }) {
    globalThis.editor = new kandev.Editor({ document: JSON.stringify(steps), context: { ...example, ...context } });
    globalThis.show(step);
  },
  show: (step) => root.render(<StrictMode><StepForm editor={globalThis.editor} step={step} /></StrictMode>),
});
