// Tests the pages that the server renders: sign-in, not found, and the board without React.

import assert from "node:assert/strict";
import { test } from "node:test";

import { enterCredentials, squeeze } from "./board-page.ts";
import { audit, button, newTab, onEachEngine, slowDown, stored } from "./browser.ts";

await onEachEngine(
  (board) => {
    test("a user signs in, and the form adds one task however often it is sent", async () => {
      const page = await newTab();
      await page.goto(`${board.url}/nowhere`);
      await audit(page, "not-found");
      await page.getByRole("link", { name: "Go to your board" }).click();
      await page.getByRole("heading", { name: "Sign in to Board" }).waitFor();
      await audit(page, "sign-in");
      await squeeze(page, 200);
      await audit(page, "large-sign-in");

      await slowDown(page);
      await enterCredentials(page, "owner@acme.test");

      // The first request reaches the server, but the browser stays on the form, as in a double click.
      await page.route(
        "**/create-task*",
        async (route) => {
          await route.fetch({ maxRedirects: 0 });
          await route.fulfill({ status: 204 });
        },
        { times: 1 },
      );
      await page.getByLabel("Title").fill("Sent twice");
      await Promise.all([page.waitForResponse("**/create-task*"), button(page, "Add task").click()]);
      assert.equal(stored(board, "Sent twice").length, 1);

      await button(page, "Add task").click();
      await page.getByRole("cell", { name: "Sent twice" }).first().waitFor();
      assert.equal(stored(board, "Sent twice").length, 1);
      await squeeze(page, 200);
      await audit(page, "large-plain");

      // The form is the owner's, so the next user gets neither its task nor its text.
      await page.getByLabel("Title").fill("Private");
      await page.request.post(`${board.url}/login`, { data: { email: "member@acme.test", password: "password" } });
      await button(page, "Add task").click();
      await page.getByText("could not be tied to your session").waitFor();
      assert.deepEqual([await page.getByLabel("Title").inputValue(), stored(board, "Private")], ["", []]);
    });
  },
  { BOARD_PAGE: "none" },
);
