// Drives the web pages of a running Kandev for `scripts/test kandev`. The argument is the server's address.
// Each line of input is a command. The answer is a line with what the page sent to the server.
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { chromium } from "@playwright/test";

interface Create {
  kind: "create";
  workflow: string;
  description: string;
  starts: boolean;
  /** The name of the profile to pick, where the workflow has no default. */
  pick: string | null;
}

interface Move {
  kind: "move";
  task: string;
  /** The ids of the two workflows, and of the step in the second. */
  from: string;
  to: string;
  step: string;
}

type Order = Create | Move | { kind: "open" | "start"; task: string } | { kind: "say"; task: string; text: string };

interface Answer {
  sent: unknown;
  /** The path, if the page sent an HTTP request. */
  path?: string;
  reply?: unknown;
}

const PATIENCE = 120_000;

const [executablePath, baseURL] = [process.env.CHROMIUM, process.argv[2]];
if (executablePath === undefined || baseURL === undefined) throw new Error("run scripts/test kandev");

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ baseURL, viewport: { width: 1500, height: 900 }, reducedMotion: "reduce" });
page.setDefaultTimeout(PATIENCE);
await page.addInitScript("localStorage.setItem('kandev.onboarding.completed', 'true')");

/** Emits each frame that the page sends, under its intent if it has one, or else its action. */
const frames = new EventEmitter();
page.on("websocket", (socket) => {
  if (new URL(socket.url()).pathname !== "/ws") return;
  socket.on("framesent", ({ payload }) => {
    const frame = JSON.parse(payload.toString()) as { action: string; payload?: { intent?: string } };
    frames.emit(frame.payload?.intent ?? frame.action, frame);
  });
});

/** Opens a page unless it is already open, since loading takes seconds. */
async function visit(path: string): Promise<void> {
  if (!page.url().endsWith(path)) await page.goto(path);
}

async function frameAfter(name: string, act: () => Promise<unknown>): Promise<Answer> {
  const [sent] = await Promise.all([once(frames, name, { signal: AbortSignal.timeout(PATIENCE) }), act()]);
  return { sent: sent[0] };
}

async function postAfter(act: () => Promise<void>): Promise<Answer> {
  const posted = page.waitForResponse((reply) => reply.request().method() === "POST" && reply.url().includes("/api/v1/tasks"));
  const [reply] = await Promise.all([posted, act()]);
  return { sent: reply.request().postDataJSON(), path: new URL(reply.url()).pathname, reply: await reply.json() };
}

async function create({ workflow, description, starts, pick }: Create): Promise<Answer> {
  if (page.url() === "about:blank") await page.goto("/");
  await page.getByTestId("create-task-button").click();
  await page.getByTestId("source-mode-scratch").click();
  await page.getByTestId("workflow-selector-trigger").click();
  await page.getByRole("dialog").getByRole("button", { name: workflow }).last().click();
  await page.getByTestId("task-description-input").fill(description);
  if (pick !== null) {
    await page.getByTestId("agent-profile-selector").click();
    await page.getByRole("option", { name: pick }).click();
  }
  if (starts) return postAfter(() => page.getByTestId("submit-start-agent").click());
  await page.getByTestId("submit-start-agent-chevron").click();
  return postAfter(() => page.getByTestId("submit-create-without-agent").click());
}

async function move({ task, from, to, step }: Move): Promise<Answer> {
  await visit(`/?workflowId=${from}`);
  await page.getByTestId(`task-card-${task}`).click({ button: "right" });
  if (from === to) {
    await page.getByTestId("task-context-move-to").click();
  } else {
    await page.getByTestId("task-context-send-to-workflow").click();
    await page.getByTestId(`task-context-workflow-${to}`).press("ArrowRight");
  }
  return postAfter(() => page.getByTestId(`task-context-step-${step}`).press("Enter"));
}

async function follow(order: Order): Promise<Answer> {
  switch (order.kind) {
    case "create":
      return create(order);
    case "move":
      return move(order);
    case "open":
      return frameAfter("session.ensure", () => page.goto(`/t/${order.task}`));
    case "start":
      await visit(`/t/${order.task}`);
      return frameAfter("start_created", () => page.getByTestId("task-description-start-button").click());
    case "say":
      await visit(`/t/${order.task}`);
      await page.locator("[contenteditable=true]").first().fill(order.text);
      return frameAfter("message.add", () => page.getByTestId("submit-message-button").click());
  }
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await follow(JSON.parse(line) as Order)));
  }
} finally {
  await browser.close();
}
