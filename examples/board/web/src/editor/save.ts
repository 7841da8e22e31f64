// Saves the editor's form without overwriting a change that the user has not seen.

import { PreconditionFailedError, ValidationError, callAction, callActionWithResponse } from "enact-client";

import { attachFile, rest, taskDetails } from "../actions.ts";
import { connection } from "../prefix.ts";
import { type Team, inTeam } from "../session.ts";
import { type Edits, changesOf, conflictsOf, valuesOf } from "./edits.ts";

interface Form {
  team: Team;
  id: number;
  edits: Edits;
  file: File | undefined;
  idempotencyKey: string;
  /** Called as soon as the file is stored, so that another attempt does not send it again. */
  onAttached: () => void;
}

/** The server's default limit for an upload. */
const MAX_FILE_MEGABYTES = 10;
/** How often to try if other changes keep arriving between the read and the write. */
const ATTEMPTS = 3;
/** The header with which the server checks a call, but does not run it. */
const DRY_RUN = { precognition: "true" };

/** The error for a field that someone else has changed too. */
export class ConflictError extends Error {
  constructor() {
    super("Your changes are not saved yet. Choose which version to keep, and then save again.");
  }
}

/**
 * Attaches the file and saves the edits. These are two calls, so everything that could make the
 * server reject either of them is checked before anything is stored.
 */
export async function saveTask(form: Form): Promise<void> {
  const { team, id, file } = form;

  if (file) {
    checkSize(file);
    await sendEdits(form, DRY_RUN);

    const idempotencyKey = `${form.idempotencyKey}/${file.size}/${file.lastModified}`;
    await callAction(attachFile, { task: id, file }, { ...inTeam(team), idempotencyKey });
    form.onAttached();
  }

  try {
    await sendEdits(form);
  } catch (error) {
    if (file && error instanceof Error) error.message = `The file was attached. ${error.message}`;
    throw error;
  }
}

/** Compares the edits with the task's latest version, and changes exactly that version. */
async function sendEdits({ team, id, edits }: Form, headers: HeadersInit = {}): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const { output, etag } = await callActionWithResponse(taskDetails, { task: id }, inTeam(team));
    const saved = valuesOf(output.task, output.notes);
    if (conflictsOf(saved, edits).length > 0) throw new ConflictError();

    const changes = changesOf(saved, edits);
    if (Object.keys(changes).length === 0) return;

    try {
      await callAction(rest.updateTask, changes, {
        ...connection,
        params: { team: team.slug, task: id },
        ifMatch: etag,
        headers,
      });
      return;
    } catch (error) {
      if (!(error instanceof PreconditionFailedError) || attempt === ATTEMPTS) throw error;
    }
  }
}

function checkSize(file: File): void {
  if (file.size <= MAX_FILE_MEGABYTES * 2 ** 20) return;

  const message = `This file is larger than ${MAX_FILE_MEGABYTES} MB, so nothing has been saved.`;
  throw new ValidationError({ message, errors: { file: [message] } });
}
