import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

import { bundle } from "../tools/bundle.ts";

const snippet = (page) => /```tsx\n(.*?)```/s.exec(page)[1];

export default async () => {
  mkdirSync("tests/forms/generated", { recursive: true });
  writeFileSync("tests/forms/generated/manual.tsx", snippet(readFileSync("../../docs/editor.md", "utf8")));
  await bundle("tests/host", "node_modules/.cache/host.html");
  await bundle("tests/forms", "node_modules/.cache/forms.html");
};
