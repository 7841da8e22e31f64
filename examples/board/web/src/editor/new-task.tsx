import { callAction } from "enact-client";
import { useDraft, useSubmit } from "enact-client/react";
import { type ReactNode, useRef } from "react";

import { createTask } from "../actions.ts";
import { beyond } from "../labelled.tsx";
import { Problem } from "../problem.tsx";
import { type Team, inTeam } from "../session.ts";
import { Dialog } from "./dialog.tsx";
import { EMPTY, FIELDS, type Values, inputOf } from "./edits.ts";
import { Fields } from "./fields.tsx";

export function NewTask({ team, onClose }: { team: Team; onClose: () => void }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();

  const name = `${team.slug}/new-task`;
  const [values, setValues] = useDraft(name, EMPTY);
  const add = useSubmit(name, async (typed: Values, idempotencyKey) => {
    const { title, status, notes, due_on, project, points } = inputOf(typed);
    const input = {
      title,
      status,
      notes: notes ?? undefined,
      due_on: due_on ?? undefined,
      project: project ?? undefined,
      points: points ?? undefined,
    };

    await callAction(createTask, input, { ...inTeam(team), idempotencyKey });
    setValues(undefined);
    close();
  });

  function discard(): void {
    // A second Escape closes even a busy dialog. The draft then stays until the request succeeds.
    if (!add.isPending) {
      setValues(undefined);
      add.reset();
    }
    onClose();
  }

  return (
    <Dialog ref={dialog} heading="New task" isBusy={add.isPending} onClose={discard}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void add.submit(values);
        }}
      >
        <Fields
          team={team}
          values={values}
          isSaving={add.isPending}
          error={add.error}
          onChange={(field, value) => setValues({ ...values, [field]: value })}
        />
        <Problem error={beyond(FIELDS, add.error)} />
        <div className="buttons">
          <button type="button" disabled={add.isPending} onClick={close}>
            Cancel
          </button>
          <button className="primary" aria-busy={add.isPending}>
            Add task
          </button>
        </div>
      </form>
    </Dialog>
  );
}
