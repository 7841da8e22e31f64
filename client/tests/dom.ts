// Import this before React, which looks for a document when it loads.

import { after } from "node:test";
import { setImmediate } from "node:timers/promises";

import { GlobalRegistrator } from "@happy-dom/global-registrator";

import { ORIGIN } from "./page.ts";

GlobalRegistrator.register({ url: `${ORIGIN}/page` });

after(async () => {
  // React finishes the last test's effects in tasks that it queues with `setImmediate`, and those read `window`.
  await afterTurnsOfTheEventLoop(20);
  await GlobalRegistrator.unregister();
});

async function afterTurnsOfTheEventLoop(turns: number): Promise<void> {
  await setImmediate();
  if (turns > 1) await afterTurnsOfTheEventLoop(turns - 1);
}
