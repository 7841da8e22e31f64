// Tests that the copilot panel says what really happened, and loses no text, when something fails.

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { auditOnce, button, doubleClick, loaded, onEachEngine, stored } from "./browser.ts";
import { script, withTheMock } from "./model.ts";
import { assertRecovered, messageBox, openAfresh, reload, said, say } from "./panel.ts";
import { dropConnections, mails, nextMail, withTheMailServer } from "./smtp.ts";

const TURNS = /\/copilot\?/;

/** Has the copilot send a mail, and resolves when the mail server has all of it. */
async function sendMail(page: Page, message: string): Promise<void> {
  await say(page, "Mail it.", { calls: [["email-report", { to: "ops@acme.test", message }]] });
  await Promise.all([nextMail(), page.locator(".enact-card [value=accept]").click()]);
}

await onEachEngine(
  (board) => {
    test("a mail has an unknown outcome after a dropped SMTP connection, and after a crash", async () => {
      mails.length = 0;
      const page = await openAfresh(board);
      const unknown = page.locator(".enact-row", { hasText: "Outcome unknown" });

      await sendMail(page, "Dropped");
      script.push({ words: "I cannot tell." });
      dropConnections();
      await page.getByText("I cannot tell.").waitFor();
      assert.equal(await unknown.count(), 1);

      await sendMail(page, "Crashed");
      await page.locator(".enact-row[data-status=running]").waitFor();
      await board.crash();
      await page.getByRole("status").filter({ hasText: "The connection was lost" }).waitFor();
      await messageBox(page).fill("Did it go?");
      assert.equal(await unknown.count(), 2);
      await auditOnce(board, page, "reconnecting");

      // The dead server's lease would last for 30 seconds.
      await board.restart();
      await button(page, "Stop").click();
      await page.getByRole("status").filter({ hasText: "Stopping" }).waitFor();
      await page.locator(".enact-ending[data-reason=interrupted]").waitFor({ timeout: 15_000 });
      await assertRecovered(page);

      await reload(page);
      await assertRecovered(page);
      assert.deepEqual([await unknown.count(), await page.locator(".enact-ending").count()], [2, 1]);
      assert.deepEqual(await page.locator(".enact-state").allInnerTexts(), ["Confirmed", "Confirmed"]);

      script.push({ words: "Ask them." });
      await button(page, "Send").click();
      await page.getByText("Ask them.").waitFor();
      assert.deepEqual([(await said(page)).at(-2), mails.length], ["Did it go?", 2]);
    });

    test("a message is neither lost while the server is down, nor sent twice if its reply is lost", async () => {
      const page = await openAfresh(board);
      await board.crash();
      await say(page, "Anyone there?", { words: "Now I am." });
      await page.getByText("The connection was lost").waitFor();
      assert.equal(await messageBox(page).inputValue(), "Anyone there?");

      await board.restart();
      await page.getByRole("alert").filter({ hasText: "Your message was not sent." }).waitFor();
      await button(page, "Send").click();
      await page.getByText("Now I am.").waitFor();

      // The same text as before must not be mistaken for the earlier message, or the other way round.
      await page.route(TURNS, (route) => route.fetch().then(() => route.abort()), { times: 1 });
      await say(page, "Anyone there?", { words: "Still here." });
      await page.getByText("Still here.").waitFor();
      await assertRecovered(page);
      assert.equal(await messageBox(page).inputValue(), "");
      assert.deepEqual(await said(page), ["Anyone there?", "Now I am.", "Anyone there?", "Still here."]);
    });

    test("a form's values and a message outlast invalid input, a lost answer and the session", async () => {
      const page = await openAfresh(board);
      await say(page, "Add a task.", { calls: [["create-task", { points: 500 }]] }, { words: "It is added." });
      const form = page.getByRole("form", { name: "Say more about the new task." });
      await form.getByLabel("Title").fill("From a form");
      await form.getByLabel("Points").fill("101");
      await form.locator("[value=accept]").click();
      await form.getByRole("alert").filter({ hasText: "100" }).waitFor();
      await auditOnce(board, page, "form");

      // The dry run gets through, and the answer itself does not.
      await page.route(TURNS, (route) => {
        const isAnswer = route.request().method() === "POST" && !route.request().headers().precognition;
        return isAnswer ? route.abort() : route.continue();
      });
      await form.getByLabel("Points").fill("8");
      await page.keyboard.press("Enter");
      await page.getByRole("alert").filter({ hasText: "Your answer was not sent." }).waitFor();
      await page.unroute(TURNS);

      await page.context().clearCookies();
      await say(page, "And thanks.");
      await page.getByLabel("Email").fill("owner@acme.test");
      await page.getByLabel("Password").fill("password");
      await button(page, "Sign in").click();
      await loaded(page);
      assert.equal(await messageBox(page).inputValue(), "And thanks.");

      await doubleClick(form.locator("[value=accept]"));
      await page.getByText("It is added.").waitFor();
      assert.deepEqual(
        stored(board, "From a form").map(({ points }) => points),
        [8],
      );
      assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /From a form/);
    });
  },
  { ...withTheMock, ...withTheMailServer },
);
