// Tests what `CopilotPanel` shows of conversations and files.

// oxlint-disable-next-line no-unassigned-import
import "./dom.ts";

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { cleanup, fireEvent, render, screen, waitFor } from "@testing-library/react";
import { CopilotPanel, type CopilotPanelProps } from "enact-client/copilot";
import { createElement as h } from "react";

import { type FakeCopilot, fakeCopilot, refusal, userMessage } from "./fake-copilot.ts";

afterEach(() => {
  cleanup();
  sessionStorage.clear();
});

function show({ fetch }: FakeCopilot, props: Partial<CopilotPanelProps> = {}): Promise<HTMLElement> {
  render(h(CopilotPanel, { path: "/copilot", fetch, locale: "en", ...props }), { reactStrictMode: true });
  return screen.findByRole("region", { busy: false });
}

async function press(name: string | RegExp): Promise<void> {
  fireEvent.click(await screen.findByRole("button", { name }));
}

function file(name: string, type: string, size = 1): File {
  return new File(["a".repeat(size)], name, { type });
}

function paste(files: File[], types = ["Files"]): void {
  fireEvent.paste(screen.getByRole("textbox"), { clipboardData: { files, types } });
}

function attached(): (string | null)[] {
  return [...document.querySelectorAll(".enact-composer bdi")].map((name) => name.textContent);
}

test("a copilot without the features has no list and accepts no files", async () => {
  await show(fakeCopilot({}));
  paste([file("a.txt", "text/plain")]);

  const buttons = screen.getAllByRole("button").map((button) => button.title);
  assert.deepEqual([buttons, attached()], [["New conversation", "Send"], []]);
});

test("files are checked against the limits, and a doubtful type is left to the server", async () => {
  await show(fakeCopilot());
  paste([
    file("a.csv", "application/vnd.ms-excel", 2000),
    file("b.pdf", "application/pdf"),
    file("c.png", "image/png", 2049),
    file("d.png", "image/png", 2000),
    file("e.md", ""),
    file("f.png", "image/png"),
    file("g.txt", "text/plain"),
  ]);
  await waitFor(() => assert.ok(!screen.getByRole<HTMLButtonElement>("button", { name: "Send" }).disabled));

  assert.deepEqual(attached(), ["a.csv", "e.md", "f.png"]);
  assert.deepEqual(
    [...screen.getByRole("alert").children].map((line) => line.textContent.replace(/[\u2068\u2069]/g, "")),
    [
      "“b.pdf” was not attached. The copilot cannot read this type of file.",
      "“c.png” was not attached. A file can be at most 2 kB.",
      "“d.png” was not attached. A message's files can be at most 3 kB in total.",
      "“g.txt” was not attached. A message can have at most 3 files.",
    ],
  );
});

test("cells that are pasted from a spreadsheet are text, and not the picture that comes with them", async () => {
  await show(fakeCopilot());
  paste([file("image.png", "image/png")], ["text/plain", "text/html", "Files"]);
  assert.deepEqual(attached(), []);
});

test("a stored file is downloaded from below the base URL, and its thumbnail loads lazily", async () => {
  const fake = fakeCopilot();
  const part = { type: "file", mediaType: "image/png", filename: "<b>a.png", url: "/copilot/attachments/file_1" };
  fake.stored.set("d", [{ id: "u", role: "user", parts: [part] }]);
  await show(fake, { baseUrl: "https://api.test/" });

  const link = screen.getByRole("link", { name: "<b>a.png" });
  assert.equal(link.getAttribute("href"), "https://api.test/copilot/attachments/file_1");
  assert.equal(link.querySelector("img")?.getAttribute("loading"), "lazy");
});

test("a page that is not bound to a user also opens the same conversation after a reload", async () => {
  const fake = fakeCopilot();
  fake.stored.set("a1", [userMessage("Chosen")]);
  await show(fake);
  await press("Conversations");
  await press(/^Title a1/);
  await screen.findByText("Chosen");

  cleanup();
  await show(fake);
  assert.equal(screen.getByRole("log").textContent, "Chosen");
});

test("a list that could not be loaded says so, and can be loaded again", async () => {
  const fake = fakeCopilot();
  await show(fake, { texts: { tryAgain: "Nochmal" } });
  fake.intercept = () => refusal(429, "rate-limited");
  await press("Conversations");
  assert.equal((await screen.findByRole("alert")).textContent, "Refused: rate-limited.");

  fake.intercept = () => undefined;
  await press("Nochmal");
  await screen.findByText("Title d");
});

test("an unreadable conversation can be deleted if it is the only one, and the text is kept", async () => {
  const fake = fakeCopilot({});
  await show(fake);
  fake.intercept = () => {
    if (fake.writes.includes("DELETE /copilot")) return undefined;
    return refusal(409, "enact-conversation-unreadable", { conversations: false });
  };

  const box = screen.getByRole<HTMLTextAreaElement>("textbox");
  fireEvent.change(box, { target: { value: "Hello?" } });
  await press("Send");
  await screen.findByRole("button", { name: "Delete this conversation" });
  assert.equal(screen.queryAllByRole("button", { name: /Start a new|Reload/ }).length, 0);
  assert.match(screen.getByRole("alert").textContent, /unreadable\. Your message was not sent/);

  await press("Delete this conversation");
  await screen.findByRole("region", { busy: false });
  assert.deepEqual([screen.queryAllByRole("alert").length, screen.getByRole("log").textContent], [0, ""]);
  assert.equal(box.value, "Hello?");
});
