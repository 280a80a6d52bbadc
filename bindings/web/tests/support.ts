import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import AxeBuilder from "@axe-core/playwright";
import { expect } from "@playwright/test";

export const withRules = (...rules) => [{ type: "configure_session", config: { rules } }];
export const setting = (agent_name, model) => ({ agent_name, operation: "set", model });

/** Implement has these rules, and moves on to Review. Tasks start in Plan, which is written last. */
export const twoSteps = (...rules) => [
  { name: "Implement", position: 0, events: { on_enter: withRules(...rules), on_turn_complete: [{ type: "move_to_next" }] } },
  { name: "Review", position: 1 },
  { name: "Plan", position: -1, events: { on_enter: [{ type: "auto_start_agent" }] } },
];

export const withoutReview = (...rules) => twoSteps(...rules).filter(({ name }) => name !== "Review");

export async function mount(page, steps, step, context = {}) {
  await page.goto(pathToFileURL("node_modules/.cache/host.html").href);
  await page.waitForFunction(() => "mount" in globalThis);
  await page.evaluate((options) => globalThis.mount(options), { steps, step, context });
  await expect(override(page)).toBeVisible();
}

export const select = (id, values) => ({ id, name: id, type: "select", currentValue: values[0], options: values.map((value) => ({ value, name: value })) });

export async function mountForm(page, steps, model_config) {
  await page.addInitScript((given) => Object.assign(globalThis, given), { steps, agent: { model_config } });
  await page.goto(pathToFileURL("node_modules/.cache/forms.html").href);
  await expect(override(page)).toBeVisible();
}

export const keptRule = (page, index) => expect.poll(() => page.evaluate((index) => globalThis.kept[index].events?.on_enter[0].config.rules[0], index));

export async function answer(page, number, reply) {
  await page.waitForFunction((number) => globalThis.lookUps.length > number, number);
  await page.evaluate(([number, reply]) => globalThis.lookUps[number].answer(reply), [number, reply]);
}

export const drop = (page, files) =>
  page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  }, files);

export const override = (page) => page.getByRole("checkbox", { name: "Override original session options" });
export const card = (page, family) => page.getByRole("group", { name: `${family} rule`, exact: true });
export const warning = (page, family) => page.getByRole("group", { name: `${family} settings may carry forward` });
export const savedRules = (page) => page.evaluate(() => globalThis.saved.at(-1).events?.on_enter?.[0].config.rules);

export const upload = (page, label, name, text) => page.getByLabel(label).setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  if (name !== undefined) expect(file.suggestedFilename()).toBe(name);
  return readFileSync(await file.path(), "utf8");
}

export const exportOf = (...workflows) =>
  JSON.stringify({ version: 1, type: "kandev_workflow", workflows: workflows.map((steps, index) => ({ name: `Board ${index + 1}`, steps })) }, null, 1);

export async function openPage(page, text, name = "board.json") {
  await page.goto(pathToFileURL("site/index.html").href);
  await upload(page, "Open file", name, text);
  await expect(page.getByRole("heading", { name })).toBeVisible();
}

export function commandLine(words, input) {
  return execFileSync(process.env.KANDEV_WORKFLOW, words, { input, encoding: "utf8" });
}

export async function expectAccessible(page) {
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
    expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].failureSummary}`)).toEqual([]);
  }
}

/** One column, one scroll owner, nothing wider than the screen, and targets of 44 px. */
export async function expectFitsPhone(page) {
  const faults = await page.evaluate((width) => {
    const within = (root) => [...root.querySelectorAll("*")].flatMap((element) => [element, ...(element.shadowRoot ? within(element.shadowRoot) : [])]);
    const faults = document.documentElement.scrollWidth > width ? ["the page scrolls sideways"] : [];
    for (const element of within(document.body)) {
      const box = (element.matches("[type=checkbox]") ? element.closest("label") : element).getBoundingClientRect();
      const style = getComputedStyle(element);
      const fault = (what) => faults.push(`${what}: ${element.outerHTML.slice(0, 80)}`);
      // The board pans inside its own window.
      if (box.right > width && !element.closest(".graph, .extent")) fault("too wide");
      if (/auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight) fault("scrolls");
      if (element.matches("button, select, input, [role=button]") && Math.min(box.width, box.height) < 44) fault("too small");
      if (element.matches(".columns") && style.gridTemplateColumns.includes(" ")) fault("several columns");
    }
    return faults;
  }, page.viewportSize().width);
  expect(faults).toEqual([]);
}
