// The manual's snippet, in a form whose panel can be closed. Tests set `steps` and `agent` first.
import { useState } from "react";
import { createRoot } from "react-dom/client";

import * as manual from "./generated/manual.tsx";

const { steps, agent } = globalThis;
const editor = await manual.open(steps, agent.model_config);
const lookUps = [];
const lookUp = (family, model) => new Promise((answer, fail) => lookUps.push({ family, model, answer, fail }));

function Form() {
  const [[index, isOpen], show] = useState([0, true]);
  const [kept, setKept] = useState(steps.map((step) => ({ step, canSave: true })));
  const keep = (at, change, canSave) => setKept((all) => all.with(at, { step: change(all[at].step), canSave }));
  Object.assign(globalThis, { editor, lookUps, show, keep, end: manual.end, kept: kept.map(({ step }) => step) });
  return (
    <>
      {isOpen && <manual.StepRules editor={editor} index={index} keep={keep} lookUp={lookUp} />}
      <button disabled={kept.some(({ canSave }) => !canSave)}>Save</button>
    </>
  );
}

createRoot(document.querySelector("main")).render(<Form />);
