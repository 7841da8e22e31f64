// The entry point of `enact-client/react`, which has hooks and unstyled components.

"use client";

export { ActionRow } from "./action-row.tsx";
export { AskForm } from "./ask-form.tsx";
export { ConfirmCard } from "./confirm-card.tsx";
export { DataTable } from "./data-table.tsx";
export { useChanges, useHoldRefresh, useTouch } from "./live.ts";
export { useAction } from "./use-action.ts";
