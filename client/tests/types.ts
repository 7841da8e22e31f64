// This file never runs. `tsc` is the test: it fails if a line marked as an error compiles.

import { useMutation, useQuery } from "@tanstack/react-query";
import { type Table, callAction } from "enact-client";
import { actionMutation, actionQuery } from "enact-client/query";
import { useAction } from "enact-client/react";

import * as board from "../../examples/board/web/src/actions.ts";

const params = { team: "acme" };

export async function calls(): Promise<void> {
  (await callAction(board.createTask, { title: "A" }, { params })).id satisfies number;
  (await callAction(board.workload, {}, { params })) satisfies Table;
  await callAction(board.updateProfile, { name: "A" });

  // @ts-expect-error: a field that the action does not have
  await callAction(board.createTask, { title: "A", colour: "red" }, { params });
  // @ts-expect-error: a field of the wrong type
  await callAction(board.createTask, { title: "A", status: "someday" }, { params });
  // @ts-expect-error: a missing field
  await callAction(board.createTask, {}, { params });
  // @ts-expect-error: a field that the output does not have
  void (await callAction(board.createTask, { title: "A" }, { params })).colour;
  // @ts-expect-error: no route parameters
  await callAction(board.createTask, { title: "A" });
  // @ts-expect-error: one route parameter of two
  await callAction(board.getShowTask, {}, { params });
  // @ts-expect-error: a parameter for a route that has none
  await callAction(board.updateProfile, { name: "A" }, { params });
  // @ts-expect-error: an action that is not exposed
  await callAction(board.purgeDone, {}, { params });
}

export function useHooks(): void {
  useQuery(actionQuery(board.listTasks, {}, { params })).data?.tasks[0]?.title satisfies string | undefined;

  // @ts-expect-error: no route parameters
  actionQuery(board.listTasks, {});
  // @ts-expect-error: a field of the wrong type
  useMutation(actionMutation(board.createTask, { params })).mutate({ title: 1 });
  // @ts-expect-error: a field of the wrong type
  void useAction(board.createTask, { params }).call({ title: 1 });
}
