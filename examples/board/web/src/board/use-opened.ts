import { useState } from "react";

/** The id of the task that is open in the dialog, or `new` for the form that adds a task. */
export type Opened = number | "new" | undefined;

/** Keeps the open task in the URL, so that it opens again after a reload or a sign-in. */
export function useOpened(): [opened: Opened, open: (next: Opened) => void] {
  const [opened, setOpened] = useState(readFromUrl);

  function open(next: Opened): void {
    const url = new URL(location.href);
    if (next === undefined) url.searchParams.delete("task");
    else url.searchParams.set("task", `${next}`);

    history.replaceState(null, "", url);
    setOpened(next);
  }

  return [opened, open];
}

function readFromUrl(): Opened {
  const task = new URLSearchParams(location.search).get("task") ?? "";
  if (task === "new") return task;
  return /^\d{1,15}$/.test(task) ? Number(task) : undefined;
}
