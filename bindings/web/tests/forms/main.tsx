// Each release's snippet from the manual, in a form whose panel can be closed. Tests set `steps`, `agent` and `release` first.
import { useState } from "react";
import { createRoot } from "react-dom/client";

import * as first from "./generated/first.tsx";
import * as second from "./generated/second.tsx";
import * as today from "./generated/today.tsx";

const { steps, agent, release } = globalThis;
const manual = { first, second, today }[release];
const editor = manual.editor ?? (await manual.open(steps, agent.model_config));
const lookUps = [];
const lookUp = (family, model) => new Promise((answer, fail) => lookUps.push({ family, model, answer, fail }));

function Form() {
  const [[index, isOpen], show] = useState([0, true]);
  const [kept, setKept] = useState(steps.map((step) => ({ step, canSave: true })));
  const keep = (at, step, canSave = true) => setKept((all) => all.with(at, { step, canSave }));
  Object.assign(globalThis, { editor, lookUps, show, kept: kept.map(({ step }) => step) });
  return (
    <>
      {isOpen && <manual.StepRules editor={editor} index={index} keep={keep} lookUp={lookUp} setStep={(step) => keep(index, step)} />}
      <button disabled={kept.some(({ canSave }) => !canSave)}>Save</button>
    </>
  );
}

createRoot(document.querySelector("main")).render(<Form />);
