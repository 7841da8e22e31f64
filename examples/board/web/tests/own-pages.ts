// Helpers for the two pages that Enact renders itself: the consent page and the console.

import { setTimeout } from "node:timers/promises";

import type { Locator, Page } from "playwright-core";

import { audit } from "./browser.ts";

/** Audits the page as it is, and then at a width of 320 px with text of twice the size. */
export async function auditBothSizes(page: Page, name: string): Promise<void> {
  await audit(page, name);

  const viewport = page.viewportSize()!;
  await page.setViewportSize({ width: 320, height: 900 });
  await page.evaluate(() => (document.documentElement.style.fontSize = "200%"));
  await audit(page, `${name}-small`);

  await page.evaluate(() => (document.documentElement.style.fontSize = ""));
  await page.setViewportSize(viewport);
}

/** Double-clicks with `pause` milliseconds between the clicks, without waiting for the page that the first one loads. */
export async function doubleClickWhileLoading(target: Locator, pause: number): Promise<void> {
  const { mouse } = target.page();
  await target.hover();
  await mouse.down();
  await mouse.up();
  await setTimeout(pause);
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

/**
 * Keeps each page that loads in its first moment, by stopping the clock of its animations. A busy
 * machine then cannot make a click late. Returns a function that starts the clock again.
 */
export async function holdFirstMoment(page: Page): Promise<() => Promise<unknown>> {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("Animation.enable");
  await devTools.send("Animation.setPlaybackRate", { playbackRate: 0 });
  return () => devTools.send("Animation.setPlaybackRate", { playbackRate: 1 });
}

/** Returns a list to which the URL of each form that the page posts is added. */
export function watchPosts(page: Page): string[] {
  const posts: string[] = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));
  return posts;
}
