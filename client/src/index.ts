// The main entry point of `enact-client`: typed calls, paging, errors, invalidation, the change
// feed, and functions that read a copilot's messages.

export {
  type ActionDefinition,
  type ActionResponse,
  type CallOptions,
  type OptionsFor,
  callAction,
  callActionWithResponse,
} from "./call.ts";
export { type TableCell, canDrillDown, drillDown } from "./drill-down.ts";
export {
  ActionError,
  AwaitingApprovalError,
  NetworkError,
  type PendingApproval,
  PreconditionFailedError,
  RateLimitError,
  ValidationError,
} from "./errors.ts";
export { type FeedOptions, type FeedStatus, followChanges } from "./feed.ts";
export type { Field, Form, FormValues } from "./form.ts";
export { formatCell } from "./format-cell.ts";
export { type Card, type Item, type Message, type QuestionState, type Row, readMessages } from "./messages.ts";
export { actionPages } from "./pages.ts";
export { type Connection, request } from "./request.ts";
export { type Column, type Table, refreshTable } from "./table.ts";
export { holdRefresh, onTouch, touch } from "./touches.ts";
export { type Params, uri } from "./uri.ts";
