import { uri } from "enact-client";
import { Paperclip, X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";

import { type AttachedFile, rest } from "../actions.ts";
import { Labelled } from "../labelled.tsx";
import { prefix } from "../prefix.ts";
import type { Team } from "../session.ts";

interface FileFieldProps {
  file: File | undefined;
  error: Error | undefined;
  onChange: (file: File | undefined) => void;
}

/** Lists a task's files, each as a link that downloads it. */
export function Attachments({ team, files }: { team: Team; files: AttachedFile[] }): ReactNode {
  if (files.length === 0) return null;

  return (
    <ul className="attachments" aria-label="Files">
      {files.map(({ id, name, size }) => (
        <li key={id}>
          <Paperclip />
          <a href={prefix + uri(rest.downloadAttachment.path, { team: team.slug, attachment: id })} download>
            <bdi>{name}</bdi>
          </a>
          <span className="quiet">{formatSize(size)}</span>
        </li>
      ))}
    </ul>
  );
}

/** Lets the user choose a file to attach, and take that choice back. */
export function FileField({ file, error, onChange }: FileFieldProps): ReactNode {
  const input = useRef<HTMLInputElement>(null);

  // React cannot control the value of a file input.
  useEffect(() => {
    if (!file && input.current) input.current.value = "";
  }, [file]);

  function clear(): void {
    onChange(undefined);
    input.current?.focus();
  }

  return (
    <Labelled label="Attach a file" name="file" error={error}>
      {(control) => (
        <div className="chooser">
          <input {...control} ref={input} type="file" onChange={(event) => onChange(event.target.files?.[0])} />
          {file && (
            <button type="button" className="icon" title="Remove the chosen file" onClick={clear}>
              <X />
            </button>
          )}
        </div>
      )}
    </Labelled>
  );
}

function formatSize(bytes: number): string {
  if (bytes < 2 ** 10) return `${bytes} B`;
  if (bytes < 2 ** 20) return `${Math.round(bytes / 2 ** 10)} kB`;
  return `${(bytes / 2 ** 20).toFixed(1)} MB`;
}
