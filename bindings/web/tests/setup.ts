import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

import { bundle } from "../tools/bundle.ts";

const snippet = (page) => /```tsx\n(.*?)```/s.exec(page)[1];
const released = (commit) => snippet(execFileSync("git", ["show", `${commit}:docs/editor.md`], { encoding: "utf8" }));

export default async () => {
  mkdirSync("tests/forms/generated", { recursive: true });
  // The first one ends in a bare element, which needs a component around it.
  writeFileSync("tests/forms/generated/first.tsx", released("ceaeee6").replace(/^<kandev-rule-editor/m, "export { editor };\nexport const StepRules = ({ index, setStep }) => $&"));
  writeFileSync("tests/forms/generated/second.tsx", released("a926ea3"));
  writeFileSync("tests/forms/generated/today.tsx", snippet(readFileSync("../../docs/editor.md", "utf8")));
  await bundle("tests/host", "node_modules/.cache/host.html");
  await bundle("tests/forms", "node_modules/.cache/forms.html");
};
